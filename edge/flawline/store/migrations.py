"""The layout of the store's tables, format by format."""

import json
import sqlite3
import zlib
from collections.abc import Sequence

from flawline.store.totals import DAY_MS, HOUR_MS, MONTH_MS, count_all

_BUCKET = """span_ms INT, start_ms INT, lot_id INT, verdict TEXT, grade TEXT, label TEXT,
    first_seq INT, last_seq INT, pieces INT, defects INT, defect_mm2 REAL,
    length_mm REAL, inspected_m2 REAL, cut_mm REAL, offered_mm REAL, value REAL,
    PRIMARY KEY (span_ms, start_ms, lot_id, verdict, grade, label)"""

_FORMAT_1 = f"""
    CREATE TABLE numbering (series TEXT NOT NULL, floor_seq INT NOT NULL);
    CREATE TABLE lots (id INTEGER PRIMARY KEY, lot TEXT NOT NULL, supplier TEXT NOT NULL, dirt TEXT,
        UNIQUE (lot, supplier));
    CREATE TABLE pieces (seq INTEGER PRIMARY KEY, time_ms INT, lot_id INT, verdict TEXT, grade TEXT, classes TEXT,
        defects INT, length_mm REAL, width_mm REAL, inspected_m2 REAL, cut_mm REAL, value REAL,
        synced INT, run_s REAL, pack INT, pack_offset INT, pack_bytes INT, id TEXT, product TEXT, reason TEXT);
    CREATE INDEX pieces_by_id ON pieces (id);
    CREATE TABLE records (seq INTEGER PRIMARY KEY, zipped BLOB NOT NULL);
    CREATE TABLE gates (piece_id TEXT PRIMARY KEY, outcome TEXT, lateness_ms REAL) WITHOUT ROWID;
    CREATE TABLE events (n INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, time_ms INT, after_seq INT, payload BLOB);
    CREATE INDEX events_by_kind ON events (kind, n);
    CREATE TABLE outbox (kind TEXT, ref INT, part INT, PRIMARY KEY (kind, ref, part)) WITHOUT ROWID;
    CREATE TABLE totals ({_BUCKET}) WITHOUT ROWID;
    CREATE TABLE class_totals ({_BUCKET}) WITHOUT ROWID;
    CREATE TABLE marks (id INTEGER PRIMARY KEY AUTOINCREMENT, piece_id TEXT, mark BLOB);
    CREATE TABLE marked_pieces (piece_id TEXT PRIMARY KEY, seq INT, zipped BLOB)
"""

# A row of `lots` is now one lot of one product at one station, so the totals can be told apart by all of them.
_LOTS_BY_PRODUCT_AND_STATION = """
    CREATE TABLE split_lots (id INTEGER PRIMARY KEY, lot TEXT NOT NULL, supplier TEXT NOT NULL, dirt TEXT,
        product TEXT NOT NULL, station TEXT NOT NULL, UNIQUE (lot, supplier, product, station));
    CREATE TEMP TABLE runs AS SELECT lot_id AS old_id, ifnull(product, '') AS product, max(seq) AS last_seq
        FROM pieces GROUP BY 1, 2;
    INSERT INTO split_lots SELECT id, lot, supplier, dirt, product,
        text_in_record((SELECT zipped FROM records WHERE seq = last_seq), 'station')
        FROM lots JOIN (SELECT old_id, product, max(last_seq) AS last_seq FROM runs GROUP BY 1) ON old_id = id;
    INSERT OR IGNORE INTO split_lots SELECT NULL, lot, supplier, NULL, runs.product, station
        FROM runs JOIN split_lots ON id = old_id ORDER BY last_seq;
    UPDATE split_lots SET station = ifnull((SELECT max(station) FROM split_lots), '') WHERE station = '';
    DELETE FROM totals WHERE (SELECT count(*) > count(DISTINCT old_id) FROM runs);
    UPDATE pieces SET lot_id = split_lots.id FROM lots JOIN split_lots USING (lot, supplier)
        WHERE lots.id = lot_id AND split_lots.product = pieces.product AND split_lots.id != lot_id;
    DROP TABLE runs;
    DROP TABLE lots;
    ALTER TABLE split_lots RENAME TO lots;
    ALTER TABLE pieces ADD COLUMN station_seq INT
"""

# An older alarm or gap does not say what was running, so it goes to the lot of the piece before it.
_EVENTS_BY_LOT = """
    ALTER TABLE events ADD COLUMN lot TEXT NOT NULL DEFAULT '';
    ALTER TABLE events ADD COLUMN supplier TEXT NOT NULL DEFAULT '';
    ALTER TABLE events ADD COLUMN product TEXT NOT NULL DEFAULT '';
    ALTER TABLE events ADD COLUMN station TEXT NOT NULL DEFAULT '';
    UPDATE events SET lot = text_in(payload, 'lot'), station = text_in(payload, 'station');
    UPDATE events SET lot = lots.lot, supplier = lots.supplier, product = lots.product
        FROM pieces JOIN lots ON lots.id = lot_id WHERE kind != 'identification' AND seq = ifnull(
            (SELECT seq FROM pieces WHERE id = text_in(payload, 'piece_id')), max(after_seq, 1))
"""

_COPIES_AND_FOLDERS = """
    ALTER TABLE numbering ADD COLUMN home TEXT;
    CREATE TABLE taken_files (name BLOB UNIQUE, changed_s REAL)
"""

# For the store of `flawline watch --web`.
_MANY_STATIONS = """
    ALTER TABLE events ADD COLUMN id TEXT;
    CREATE INDEX events_by_id ON events (id);
    CREATE TABLE watched_stations (name TEXT UNIQUE, known BLOB);
    CREATE TABLE received_pictures (piece_id TEXT, station TEXT, part INT, jpeg BLOB, UNIQUE (piece_id, station, part))
"""

_REVIEWS = """
    ALTER TABLE marked_pieces ADD COLUMN product TEXT NOT NULL DEFAULT '';
    UPDATE marked_pieces SET product = text_in_record(zipped, 'product');
    CREATE INDEX marks_by_piece ON marks (piece_id);
    CREATE TABLE class_numbers (id INTEGER PRIMARY KEY, product TEXT, name TEXT, UNIQUE (product, name))
"""

# `press` numbers the operator's reports, so that the last one can be undone.
_SAW_AND_PLC = """
    CREATE TABLE saw (seq INTEGER PRIMARY KEY, order_id TEXT, outcome TEXT, parts TEXT,
        spoiled TEXT NOT NULL DEFAULT '[]', press INT);
    CREATE INDEX saw_waiting ON saw (seq) WHERE outcome = 'waiting';
    CREATE INDEX saw_by_press ON saw (press) WHERE press NOT NULL;
    CREATE TABLE plc_queue (seq INTEGER PRIMARY KEY, time_ms INT, registers BLOB)
"""

_MONTHS_AND_POOLED_TOTALS = ";".join(
    f"""INSERT INTO {table} SELECT {new_ms}, start_ms / {new_ms} * {new_ms}, lot_id * ({new_ms} > 0), verdict, grade,
        label, min(first_seq), max(last_seq), sum(pieces), sum(defects), sum(defect_mm2), sum(length_mm),
        sum(inspected_m2), sum(cut_mm), sum(offered_mm), sum(value)
        FROM {table} WHERE span_ms = {old_ms} GROUP BY 2, 3, 4, 5, 6"""
    for table in ("totals", "class_totals")
    for old_ms, new_ms in ((DAY_MS, MONTH_MS), (DAY_MS, -DAY_MS), (HOUR_MS, -HOUR_MS))
)

_FORMAT_2 = ";".join(
    [
        _MONTHS_AND_POOLED_TOTALS,
        _MANY_STATIONS,
        _COPIES_AND_FOLDERS,
        _LOTS_BY_PRODUCT_AND_STATION,
        _EVENTS_BY_LOT,
        _REVIEWS,
        _SAW_AND_PLC,
    ]
)

# Entry n takes a database from format n to n + 1, so a new database runs them all. Never edit a released one.
MIGRATIONS: tuple[str, ...] = (_FORMAT_1, _FORMAT_2)


def migrate(sql: sqlite3.Connection, migrations: Sequence[str]) -> None:
    """Runs inside the caller's transaction. A migration that empties `totals` has them counted again."""
    sql.create_function("text_in", 2, _text_in)
    sql.create_function("text_in_record", 2, _text_in_record)
    for statement in ";".join(migrations).split(";"):
        sql.execute(statement)
    if not sql.execute("SELECT 1 FROM totals LIMIT 1").fetchone():
        count_all(sql)


def _text_in(payload: bytes, name: str) -> str:
    """A damaged row must not stop the migration of the others."""
    try:
        return str(json.loads(payload).get(name) or "")
    except (ValueError, TypeError, AttributeError):
        return ""


def _text_in_record(zipped: bytes, name: str) -> str:
    try:
        return _text_in(zlib.decompress(zipped), name)
    except (zlib.error, TypeError):
        return ""
