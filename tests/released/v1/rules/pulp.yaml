# Pulp sheets, for the model `pulp`. A single-face appearance estimate: it follows no standard.
# Types by area: E about 0.08 mm², D 0.20, C 0.45, B 0.80, A 1 and more.
ignore_below_mm2: 0.04

grades:
  - name: Prime
    rules:
      - {defects: [A, B], count: 0}
      - {mm2_per_m2: 15}

  - name: Standard
    rules:
      - {largest_mm2: 2}
      - {mm2_per_m2: 80}

  - name: Off-grade
    verdict: reject
