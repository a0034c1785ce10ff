# An example: `flawline calibrate --like lumber` takes its scene, blur and white level, and measures the rest.
# A station refuses it as it is, since this scale was not measured on your camera.
format: 1
example: true
about: Boards on a dark belt, lit from both sides. A view 350 mm wide; 480 us gives one pixel of blur at 500 mm/s.
size_px: [1456, 1088]
mm_per_px: 0.24
scene: belt
controls: {exposure_us: 480, gain: 1.0}
lamps: {main: 1.0}
blur_px: 1.0
white_level: 235
belt_rgb: [20, 22, 20]
