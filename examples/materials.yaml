# What the first-start guide offers. `like` is the example profile that its calibration starts from.
materials:
  boards:
    label: Softwood boards
    about: Finds knots, cracks and resin, and grades A to D. You can change the grades and add a cut list afterwards.
    like: lumber
    product: {model: lumber, rules: softwood}
  strip:
    label: Steel strip
    about: Strip that fills the view, judged a metre at a time.
    like: steel
    product: {model: steel, rules: steel, pieces: {kind: continuous}}
  sheets:
    label: Pulp sheets, lit from behind
    about: Counts the dirt in one sheet at each press of a button.
    like: pulp
    product: {model: pulp, rules: pulp, dirt: {}, pieces: {kind: triggered}}
  pieces:
    label: Other pieces on a belt
    about: Run ten good ones, then open Teach. Until you have taught it, its verdicts mean nothing.
    like: lumber
    product: {model: lumber, pieces: {outline: any}}
