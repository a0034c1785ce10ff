# An example: `flawline calibrate --like pulp` takes its scene, blur and white level, and measures the rest.
# A station refuses it as it is, since this scale was not measured on your camera.
format: 1
example: true
about: Pulp sheets over a light panel, at 15 pixels per mm. Clean pulp stands in for the white card.
size_px: [4056, 3040]
mm_per_px: 0.0667
scene: backlit
controls: {exposure_us: 5000, gain: 1.0}
lamps: {back: 1.0}
blur_px: 0.5
white_level: 200
