# A Jetson Orin Nano over steel strip that runs at a set speed. Pins go by their line names; enable them with jetson-io.
station: strip-1
state: state

camera:
  kind: jetson
  size_px: [1920, 1080]
  frames_per_s: 30

lamps:
  main: {kind: pwm, chip: 3280000.pwm, channel: 0}   # header pin 15

belt: {travel: speed, speed_mm_s: 800}

stack_lamp:
  green: {pin: PAC.06}   # header pin 7
  red: {pin: PY.00}      # header pin 13

products:
  strip:
    profile: profiles/strip   # `flawline calibrate` makes it
    model: steel
    rules: steel
    pieces: {kind: continuous, length_mm: 1000}
