# An example: `flawline calibrate --like end-grain` takes its scene, blur and white level, and measures the rest.
# A station refuses it as it is, since this scale was not measured on your camera.
format: 1
example: true
about: A clean-cut end grain that fills a view 12 mm wide, in a ring light. Print the target at a pitch of 1 mm.
size_px: [1920, 1440]
mm_per_px: 0.00625
scene: web
controls: {exposure_us: 8000, gain: 1.0}
lamps: {ring: 1.0}
blur_px: 1.0
white_level: 235
