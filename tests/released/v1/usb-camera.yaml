# A USB camera over a belt, and nothing else. The belt's travel is measured from the pictures.
camera:
  kind: usb
  device: /dev/video0     # with several cameras, use a name from /dev/v4l/by-id
  size_px: [1280, 720]

products:
  boards:
    profile: profiles/boards   # `flawline calibrate` makes it
    model: lumber
