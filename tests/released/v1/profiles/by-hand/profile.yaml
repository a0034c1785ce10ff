size_px: [192, 160]
mm_per_px: 0.066667
scene: backlit
