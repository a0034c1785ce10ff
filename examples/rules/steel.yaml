# Hot-rolled strip, for the model `steel`. A single-face appearance estimate: it follows no standard.
unit: mm

groups:
  harmful: [crazing, inclusion, rolled-in_scale]
  cosmetic: [patches, pitted_surface, scratches]

ignore_below: 2

grades:
  - name: Exposed
    rules:
      - {count: 0}

  - name: Unexposed
    rules:
      - {defects: harmful, count: 0}
      - {defects: scratches, largest: 100}
      - {defects: cosmetic, count: 3, in_any: 1000}
      - {defects: cosmetic, mm2_per_m2: 20000}  # 2% of the surface

  - name: Hold
    verdict: reject
