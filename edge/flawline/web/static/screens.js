// Every screen that a page can have. The status says which of them this one has, and in what order.
// `load` gives a function that builds the screen's elements and stops its work when its `signal` aborts.

const screen = (label, file, name, icon) => ({ label, icon, load: async () => (await import(file))[name] });

export const SCREENS = {
  live: screen("Live", "./live.js", "live", "M2 12s4-7 10-7 10 7 10 7-4 7-10 7S2 12 2 12zM9 12a3 3 0 1 0 6 0 3 3 0 1 0-6 0"),
  saw: screen("Saw", "./saw.js", "saw", "M3 17l3-3v3l3-3v3l3-3v3l3-3V7L3 10zM15 7h6v9h-6z"),
  stations: screen("Stations", "./stations.js", "stations", "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z"),
  history: screen("History", "./history.js", "history", "M4 20h16M7 16v-5M12 16V5M17 16V8"),
  teach: screen("Teach", "./teach/teach.js", "teach", "M2 9l10-5 10 5-10 5zM6 11.5V16c3 3 9 3 12 0v-4.5"),
  identify: screen("Identify", "./species/identify.js", "identify", "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5L21 21"),
  specimens: screen("Specimens", "./species/specimens.js", "specimens", "M6 3h12v18H6zM9 8h6M9 12h6M9 16h4"),
  library: screen("Library", "./species/library.js", "library", "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z"),
  "set-up": screen("Set-up", "./set_up.js", "setUp", "M5 12a7 7 0 1 0 14 0 7 7 0 1 0-14 0M12 2v6M12 16v6M2 12h6M16 12h6"),
  settings: screen("Settings", "./settings/settings.js", "settings", "M4 7h9M19 7h1M4 17h2M12 17h8M13 7a3 3 0 1 0 6 0 3 3 0 1 0-6 0M6 17a3 3 0 1 0 6 0 3 3 0 1 0-6 0"),
  "first-start": screen("First start", "./first_start.js", "firstStart", ""),
};
