import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from flawline.store.database import FILE_NAME
from flawline.store.store import Store
from flawline.store.totals import Filter
from tests.store.test_store_faults import overwrite, root_page


@pytest.fixture
def released(tmp_path):
    """A state folder of format 1, in which one lot holds two products and one record is garbled."""
    state = shutil.copytree(Path(__file__).parents[1] / "released/v1/state", tmp_path / "state")
    with closing(sqlite3.connect(state / FILE_NAME)) as sql, sql:
        sql.execute("UPDATE pieces SET product = 'other' WHERE seq = 1")
        sql.execute("UPDATE records SET zipped = x'00' WHERE seq = (SELECT max(seq) FROM records)")
        sql.execute("""INSERT INTO events VALUES (NULL, 'gap', 5, 1, CAST('{"length_mm": 7}' AS BLOB))""")
        rows = sql.execute("SELECT seq, lot, product FROM pieces JOIN lots ON lots.id = lot_id").fetchall()
    return state, rows


def test_format_1_is_split_by_product_and_station(released):
    state, rows = released
    with closing(Store(state)) as store:
        assert [(row.seq, row.lot or "", row.product) for row in reversed(store.pieces())] == rows
        assert store.yield_by("product")["other"].pieces == 1
        assert [row.seq for row in store.pieces(Filter(product="other"))] == [1]
        station = next(store.records())["station"]
        assert {name: totals.pieces for name, totals in store.yield_by("station").items()} == {station: len(rows)}
        assert {"length_mm": 7} in store.events("gap", Filter(lot=rows[0][1], product="other"))
        assert not store.events("gap", Filter(lot="another"))


def test_a_damaged_database_of_format_1_is_rescued(released, rig):
    state, rows = released
    overwrite(state / FILE_NAME, root_page(state / FILE_NAME, "totals"))
    station = rig()
    assert "store_damaged" in station.alarms.standing
    assert station.store.totals().pieces == len(rows)
    assert station.store.totals(Filter(product="other")).pieces == 1
