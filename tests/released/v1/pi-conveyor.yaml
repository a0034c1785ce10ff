# A Raspberry Pi 4 or 5 over a lumber conveyor, with everything: dimmed lamp, encoder, reject gate and stack lamp.
# Pins are GPIO numbers. The lamp needs `dtoverlay=pwm,pin=18,func=2` in /boot/firmware/config.txt.
station: saw-1
state: state

camera:
  kind: picamera
  size_px: [1456, 1088]   # the Global Shutter Camera's full frame
  frames_per_s: 30
  belt_moves: up          # as seen in the camera's picture

lamps:
  main: {kind: pwm, pin: 18}

encoder: {pin_a: 23, pin_b: 24, mm_per_pulse: 1.0}   # a 200 mm wheel, 200 pulses a turn
belt: {travel: encoder}

gate: {pin: 17, distance_mm: 3000, delay_ms: 80}

stack_lamp:
  green: {pin: 22}
  amber: {pin: 27}
  red: {pin: 25}

products:
  pine:
    profile: profiles/pine   # `flawline calibrate` makes it
    model: lumber
    rules: softwood
    pieces: {kind: separate, longest_mm: 2500}

# mqtt: {url: "mqtt://broker.example:1883"}
