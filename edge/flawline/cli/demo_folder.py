"""Keeps the demo out of real state folders, whose waiting records would go to its throwaway broker."""

import sqlite3
from contextlib import closing
from pathlib import Path

from flawline.errors import DeviceError, SettingsError
from flawline.sim.rig import PROFILE_NAME
from flawline.store.database import FILE_NAME
from flawline.store.records import read_record
from flawline.store.state_folder import WATCH_MARK

_DEMO_MARK = "made-by-demo"
_DEMO_LIBRARY = "drawn-woods"


def claim_for_demo(state: Path) -> None:
    """Refuses a folder that a real station or rig has used, and changes nothing in it."""
    if (state / FILE_NAME).exists() and ((state / WATCH_MARK).exists() or not _holds_only_demos(state)):
        raise SettingsError(
            f"{state}: holds the records of a real station, which the demo would send to the wrong broker and mix "
            "with its own. Give --state a new folder; to see these records, use `flawline export`."
        )
    try:
        state.mkdir(parents=True, exist_ok=True)
        (state / _DEMO_MARK).touch()
    except OSError as error:
        raise DeviceError(f"{state}: {error.strerror}. Choose a state folder that can be written.") from error


def _holds_only_demos(state: Path) -> bool:
    """By the records themselves, since a station may have been started on a demo's folder. When in doubt, no."""
    try:
        with closing(sqlite3.connect(f"{(state / FILE_NAME).resolve().as_uri()}?mode=ro", uri=True)) as sql:
            runs = "SELECT min(seq), max(seq) FROM pieces GROUP BY lot_id, product"
            ends = {seq for run in sql.execute(runs) for seq in run}
            query = "SELECT zipped FROM records WHERE seq = ?"
            profiles = {read_record(zipped).profile for seq in ends for (zipped,) in sql.execute(query, (seq,))}
            has_specimens = sql.execute("SELECT 1 FROM events WHERE kind = 'identification'").fetchone()
    except (sqlite3.Error, DeviceError, ValueError):
        return False
    has_drawn_woods = (state / _DEMO_LIBRARY).is_dir()
    if profiles - {PROFILE_NAME} or (has_specimens and not has_drawn_woods):
        return False
    return bool(profiles) or has_drawn_woods or (state / _DEMO_MARK).exists()
