// Plain words for settings. A key that is missing here still gets a field, under its own name.

import { capital, spoken } from "../words.js";

/** By `section.key` or by key alone: a label and perhaps a hint. */
const LABELS = {
  mqtt: ["Send records to a broker", "For dashboards. Records wait on the station while the broker is away."],
  "mqtt.url": ["Broker's address", "Such as mqtt://192.168.1.20:1883, or mqtts:// for TLS."],
  username: ["User name"],
  commands: ["Commands that the broker may give"],
  home_assistant: ["Announce the station to Home Assistant"],
  gate: ["Reject gate", "Diverts every piece that does not pass."],
  gates: ["Sorting gates", "Each takes the grades or verdicts that you name."],
  grades: ["Grades"],
  verdicts: ["Verdicts"],
  distance_mm: ["Distance from the camera to the gate"],
  "gate.delay_ms": ["Time that the gate takes to move"],
  margin_mm: ["Keep it on before and after a piece"],
  healthy: ["Line healthy output", "On while pieces are inspected and sorted. Wire it to stop the belt."],
  modbus: ["Serve a PLC by Modbus TCP", "Whoever reaches this address can take the pieces: Modbus has no passwords."],
  "modbus.host": ["This computer's address on the PLC's network"],
  "modbus.queue": ["Pieces that may wait"],
  "modbus.commands": ["Commands that the PLC may give"],
  longest_on_s: ["Longest time on"],
  pin: ["Pin", "The GPIO number on a Pi."],
  active_low: ["On when the pin is low"],
  "camera.kind": ["Kind of camera"],
  "camera.url": ["Camera's address", "Such as rtsp://user:password@192.168.1.30/stream."],
  back_camera: ["Second camera, for the back", "Add or remove it in the station's file, with its distance and each product's back profile."],
  "back_camera.kind": ["Kind of camera"],
  "back_camera.url": ["Camera's address"],
  back_lamps: ["Lamps of the second camera"],
  between_cameras_mm: ["From the front camera to the back camera", "Along the belt; negative if the back camera comes first. Empty with one camera."],
  back: ["Inspect the back too", "With a second camera, or by turning each board over."],
  "back.profile": ["Profile of the back camera"],
  turned_over: ["Each board is turned over and run again", "Keep the same end leading."],
  tolerance_mm: ["The two faces may differ in size by"],
  within_s: ["Longest time to turn a board over"],
  face: ["A board of two faces is graded by"],
  belt_moves: ["The camera sees the belt move"],
  size_px: ["Picture width and height"],
  frames_per_s: ["Pictures a second"],
  watch: ["Wait for new pictures"],
  travel: ["The belt's travel is told by"],
  speed_mm_s: ["Set speed"],
  encoder: ["Measuring wheel", "Also set the belt's travel to be told by it."],
  trigger: ["Button or photo-eye"],
  station: ["Station's name", "Letters, digits, - and _. Dashboards know it by this name."],
  units: ["Lengths are shown and typed in"],
  threads: ["Processor cores to use"],
  web: ["This page"],
  host: ["Reached from", "127.0.0.1 is this computer only; 0.0.0.0 lets phones in, and needs a password."],
  "web.port": ["Port", "Empty is 8080, or a free one if that is taken."],
  store: ["What is kept"],
  records_days: ["Keep records for"],
  records_mb: ["Room for records"],
  pictures: ["Keep the pictures of"],
  pictures_days: ["Keep pictures for"],
  pictures_mb: ["Room for pictures"],
  rules: ["Grades"],
  profile: ["Camera profile"],
  sensitivity: ["Sensitivity", "From -1, fewer alarms, to 1, fewer misses."],
  cutting: ["Plan cuts"],
  kerf_mm: ["Saw kerf"],
  end_trim_mm: ["Trim from each end"],
  clearance_mm: ["Keep clear of a defect by"],
  count_rejects: ["Rejected boards are sawn too", "Their parts then count against the order."],
  "cutting.unit": ["Unit of a list that states none"],
  dirt: ["Count dirt"],
  grammage_g_m2: ["Grammage, g/m²"],
  "pieces.kind": ["The material comes as"],
  "pieces.length_mm": ["Length of a piece of strip"],
  outline: ["Shape", "A rectangle is checked for broken corners and edges. “As usual” leaves it to the model."],
  least_spacing_mm: ["Least gap between pieces"],
  shortest_mm: ["Shortest piece"],
  longest_mm: ["Longest piece"],
  groups: ["Groups of defects", "One name for several defects, to use in rules and parts."],
  ignore: ["Defects that never count"],
  ignore_below: ["Defects do not count below", "By defect or group; “all” is every other."],
  ignore_below_mm2: ["Defects do not count below an area"],
  over: ["Count only those larger than"],
  largest: ["Largest allowed"],
  count: ["How many are allowed"],
  sum: ["Their sizes together, at most"],
  from_edge: ["Least distance from an edge"],
  from_end: ["Least distance from an end"],
  clear_percent: ["Clear share of the length"],
  largest_mm2: ["Largest area"],
  mm2_per_m2: ["mm² in each m², at most"],
  count_per_m2: ["In each m², at most"],
  length_at_least: ["Least length"],
  length_at_most: ["Greatest length"],
  width_at_least: ["Least width"],
  width_at_most: ["Greatest width"],
  bow: ["Largest bow", "Sideways, from the line between the ends."],
  plus_width_percent: ["Plus this share of the piece's width"],
  plus_length_percent: ["Plus this share of the piece's length"],
  in_any: ["Within any stretch of"],
  shortest_clear: ["Shortest clear run that counts"],
};

const VALUES = {
  mm: "Millimetres", inch: "Inches", in: "Inches", cm: "Centimetres",
  picamera: "Raspberry Pi camera", usb: "USB camera", jetson: "Jetson camera", rtsp: "Network camera (RTSP)", http: "Network camera (MJPEG)",
  video: "Video file", folder: "Folder of pictures", pwm: "Dimmed", switch: "Switched",
  pictures: "The pictures", encoder: "A measuring wheel", speed: "A set speed",
  separate: "Separate pieces", continuous: "Endless strip", triggered: "One piece at each press",
  worse: "The worse face", better: "The better face",
  not_passed: "Pieces that did not pass",
};

const SELDOM = new Set([
  "chip", "channel", "pull", "protocol", "password_file", "ca_file", "certificate_file", "key_file", "keepalive_s", "max_message_kb",
  "pictures_per_piece", "names", "certificate", "key", "longest_on_s", "pixel_format", "external_trigger", "latency_ms", "debounce_ms",
  "passed_pictures_mb_a_day", "keep_free_mb", "size_classes", "least_spacing_mm", "shortest_mm", "unit", "raw",
]);
const UNITS = { mm_s: "mm/s", mm2: "mm²", ms: "ms", us: "µs", hz: "Hz", px: "pixels", mb: "MB", kb: "kB", days: "days", percent: "%", s: "s", mm: null };

export const isSeldom = (key) => SELDOM.has(key);
export const valueLabel = (value) => VALUES[value] ?? capital(String(value).replaceAll("_", " "));

/** The label, the hint, and the unit that the key ends in. */
export function wordsFor(place, schema = {}) {
  const key = String(place.at(-1));
  const ending = key.endsWith("_per_s") ? null : Object.keys(UNITS).find((unit) => key.endsWith(`_${unit}`));
  const ownName = capital(spoken(ending ? key.slice(0, -ending.length - 1) : key));
  const [label, hint] = LABELS[`${place.at(-2)}.${key}`] ?? (Object.hasOwn(LABELS, key) ? LABELS[key] : [ownName, schema.properties ? null : schema.description]);
  return { label, hint, unit: UNITS[ending] };
}
