# Eucalyptus boards. A single-face appearance estimate: it follows no standard.
#
# The groups are those of Khoury Junior et al. (2005), who count gum pockets with unsound and loose knots,
# and all sound knots together. The limits are examples, not the paper's.
# The groups are filled with the classes of the model `lumber`, which has seen only softwood. Train a model on
# your own boards and list its classes here. `lumber` reports insect holes and decay as `unknown`.
unit: mm

groups:
  pockets_and_unsound_knots: [resin, dead_knot, missing_knot]
  sound_knots: [live_knot, cracked_knot]
  checks_and_splits: [crack]

ignore: [quartzite]
ignore_below: {all: 8, checks_and_splits: 15, unknown: 3}

grades:
  - name: First
    rules:
      - {defects: [pith, pockets_and_unsound_knots, checks_and_splits, wane, blue_stain, unknown], count: 0}
      - {defects: sound_knots, largest: 10, plus_width_percent: 10}
      - {clear_percent: 80, shortest_clear: 600}

  - name: Second
    rules:
      - {defects: [pith, wane, unknown], count: 0}
      - {defects: blue_stain, mm2_per_m2: 50000}  # 5% of the face
      - {defects: pockets_and_unsound_knots, largest: 15, plus_width_percent: 10}
      - {defects: pockets_and_unsound_knots, count: 4, in_any: 1000}
      - {defects: sound_knots, largest: 25, plus_width_percent: 10}
      - {defects: checks_and_splits, largest: 100}
      - {defects: checks_and_splits, from_end: 20}  # one that reaches an end is a split

  - name: Third
    rules:
      - {defects: pith, sum: 0, plus_length_percent: 30}
      - {defects: unknown, largest: 8}
      - {defects: wane, mm2_per_m2: 30000}
      - {defects: blue_stain, mm2_per_m2: 300000}
      - {defects: pockets_and_unsound_knots, sum: 400, in_any: 1000}
      - {defects: sound_knots, largest: 50, plus_width_percent: 10}
      - {defects: checks_and_splits, sum: 0, plus_length_percent: 20}

  - name: Offcut
    verdict: reject
