"""The `flawline` command."""

import click

from flawline.cli.group import LazyGroup

main = click.version_option(package_name="flawline")(
    LazyGroup(
        "flawline",
        "flawline.cli",
        {
            "demo": "Run the station on a simulated belt.",
            "run": "Run the station on real devices.",
            "inspect": "Find defects in pictures, folders or videos.",
            "enrol": "Make or change a library of wood species.",
            "identify": "Name the species in end-grain photos.",
            "rig": "Serve the page for identifying wood, with no belt.",
            "amend": "Correct or void a saved wood specimen.",
            "send": "Deliver saved identifications to a broker.",
            "calibrate": "Set up camera and lamp, and save a profile.",
            "check": "Find what would keep a station from running.",
            "bench": "Tell the fastest belt speed for this device.",
            "watch": "Show all stations on a broker, live.",
            "export": "Write stored pieces as CSV or a shift report.",
            "backup": "Save a whole station as one file.",
            "restore": "Bring a backup back, here or on another computer.",
            "service": "Install the station as a systemd service.",
        },
        "Find and measure surface defects, identify wood, and report over MQTT.",
        {name: f"species.{name}" for name in ("enrol", "identify", "rig", "amend", "send")},
    )
)
