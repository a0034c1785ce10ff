# A Raspberry Pi over a light panel: lay a pulp sheet on it, press the button, and get its dirt count.
station: lab-1
state: state

camera:
  kind: picamera
  size_px: [2028, 1520]   # the High Quality Camera, binned
  frames_per_s: 10

lamps:
  back: {kind: switch, pin: 17}

trigger: {pin: 27, debounce_ms: 20, delay_ms: 300}   # a button to ground; the delay lets the rig settle

products:
  sheets:
    profile: profiles/sheets   # `flawline calibrate` makes it
    model: pulp
    rules: pulp
    dirt: {grammage_g_m2: 200}
    pieces: {kind: triggered}
