# Softwood boards, for the model `lumber`. A single-face appearance estimate: it follows no standard.
# Copy this file, change the numbers to what your buyers accept, and name the copy under `rules:`.
unit: mm

groups:
  knots: [live_knot, dead_knot, cracked_knot, missing_knot]
  unsound_knots: [dead_knot, cracked_knot]

# Pin knots and specks. A board has dozens, and no buyer counts them.
# `unknown` is whatever is unlike sound wood: paint, rot, a hand, or a worm hole of a few millimetres.
ignore_below: {all: 10, missing_knot: 6, crack: 15, unknown: 3}

# Best first. A board gets the first grade whose rules it meets.
grades:
  - name: A
    rules:
      - {defects: [missing_knot, missing_material, crack, pith, wane, blue_stain, unknown], count: 0}
      - {defects: live_knot, largest: 15, plus_width_percent: 10}
      - {defects: unsound_knots, largest: 15}
      - {defects: unsound_knots, from_edge: 5}
      - {defects: knots, count: 6, in_any: 1000}
      - {defects: [resin, quartzite], largest: 40}
      - {clear_percent: 60, shortest_clear: 200}

  - name: B
    rules:
      - {defects: [missing_knot, missing_material, wane, unknown], count: 0}
      - {defects: blue_stain, mm2_per_m2: 50000}  # 5% of the face
      - {defects: live_knot, largest: 30, plus_width_percent: 10}
      - {defects: unsound_knots, largest: 18, plus_width_percent: 10}
      - {defects: knots, sum: 300, in_any: 1000}
      - {defects: crack, largest: 35}
      - {defects: crack, from_end: 20}
      - {defects: [resin, quartzite], largest: 120}
      - {defects: pith, sum: 0, plus_length_percent: 20}

  - name: C
    rules:
      - {defects: missing_knot, largest: 10}
      - {defects: missing_material, largest: 20}
      - {defects: unknown, largest: 8}
      - {defects: unknown, count: 3, in_any: 1000}
      - {defects: wane, mm2_per_m2: 30000}
      - {defects: blue_stain, mm2_per_m2: 300000}
      - {defects: live_knot, largest: 50, plus_width_percent: 10}
      - {defects: unsound_knots, largest: 30, plus_width_percent: 10}
      - {defects: knots, sum: 500, in_any: 1000}
      - {defects: crack, largest: 60}
      - {defects: crack, sum: 0, plus_length_percent: 10}

  - name: D
    verdict: reject
