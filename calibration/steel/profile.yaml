# An example: `flawline calibrate --like steel` takes its scene, blur and white level, and measures the rest.
# A station refuses it as it is, since this scale was not measured on your camera.
format: 1
example: true
about: Strip that fills the view, under diffuse light from the side so that it does not mirror the lamp.
size_px: [1456, 1088]
mm_per_px: 0.25
scene: web
controls: {exposure_us: 250, gain: 1.0}
lamps: {main: 1.0}
blur_px: 1.0
white_level: 235
