format: 1
station: sample-1
state: state
threads: 1
camera: {kind: folder, path: inbox}
products:
  softwood:
    profile: profiles/calibrated
    model: lumber-percentile
    rules: rules/softwood.yaml
    cutting: {parts: parts/softwood.csv}
    pieces: {kind: triggered}
  sheets:
    profile: profiles/by-hand
    model: models/filters
    rules: rules/pulp.yaml
    dirt: {grammage_g_m2: 200}
    pieces: {kind: triggered}
  boards:
    profile: profiles/calibrated
    model: models/detector
    rules: rules/boards.yaml
    cutting: {parts: parts/boards.csv, kerf_mm: 2, end_trim_mm: 2, clearance_mm: 1}
    pieces: {kind: triggered}
store: {records_days: 36500, pictures_days: 36500, keep_free_mb: 5}
mqtt: {url: "mqtt://broker.example:1883"}
web: {port: 0}
