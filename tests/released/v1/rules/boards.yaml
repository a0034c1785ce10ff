unit: mm
groups:
  marks: [chalk, dead_knot]
ignore_below: {all: 2}
grades:
  - name: A
    rules:
      - {defects: marks, count: 0}
  - name: B
    rules:
      - {defects: chalk, count: 0}
      - {defects: dead_knot, largest: 8, plus_width_percent: 10}
      - {defects: marks, count: 2, in_any: 1000}
  - name: C
    verdict: reject
