import time

import numpy as np
import pytest

from flawline.files.images import decode_image
from flawline.web import calibrating, live
from tests.soak.mosquitto import wait_until
from tests.web.shop import boards


def test_the_live_picture_is_encoded_once_for_all_and_only_for_a_viewer(open_shop, monkeypatch):
    encoded = []
    monkeypatch.setattr(live, "FRESH_S", 60)
    monkeypatch.setattr(live, "inline_picture", lambda pixels: encoded.append(pixels) or "picture")
    shop = open_shop(boards(2))
    shop.run(1)
    assert "picture" not in shop.api.get("status").json()
    assert not encoded
    pictures = [shop.api.get("status?picture=true").json()["picture"] for _ in range(5)]
    assert len(encoded) == 1
    assert "picture" not in shop.api.get("status", params={"picture": True, "seen": pictures[0]["number"]}).json()


def test_the_overview_shows_a_defect_where_the_map_draws_it(open_shop):
    (drawing,) = boards(0)
    drawing.pixels[200:260, 60:120] = 15
    shop = open_shop([drawing])
    (record,) = shop.run(1)
    overview = decode_image(shop.api.get(f"pieces/{record.id}/overview.jpg").content, "overview")
    rows, columns = np.nonzero(overview[5:-5, 5:-5].max(axis=2) < 40)
    mm_per_px = record.length_mm / overview.shape[1]
    assert (columns.mean() + 5) * mm_per_px == pytest.approx(230 * 0.24, abs=1)
    assert record.width_mm - (rows.mean() + 5) * mm_per_px == pytest.approx(90 * 0.24, abs=1)


def test_a_calibration_left_waiting_gives_the_camera_back(open_shop, monkeypatch):
    shop = open_shop(boards(0))
    shop.api.post("set-up/start", json={"scene": "belt"}).raise_for_status()
    assert shop.station.state().state == "paused"
    assert "in use for set-up" in shop.api.post("set-up/start", json={"scene": "belt"}).text
    monkeypatch.setattr(calibrating, "ABANDONED_AFTER_S", 0)
    shop.api.post("set-up/back")
    # A preview takes frames, and with them the simulated belt would carry the board past.
    wait_until(lambda: shop.station.state().state != "paused", 10)
    for _ in range(500):
        if (session := shop.api.get("set-up").json()["session"])["outcome"]:
            break
        time.sleep(0.02)
    assert "left waiting" in session["outcome"]["text"]
    assert shop.run(1)[0].verdict == "pass"


def test_a_training_that_is_cancelled_or_fails_leaves_nothing_behind(open_shop):
    shop = open_shop(boards(0))
    state, training = shop.station.state_folder, {"name": "oak", "piece_ids": [f"gone {n}" for n in range(10)]}
    shop.api.post("teach/training", json=training).raise_for_status()
    assert "being taught already" in shop.api.post("teach/training", json=training).text
    shop.api.post("teach/cancel")
    assert shop.api.get("teach").json()["training"] is None
    shop.api.post("teach/training", json=training).raise_for_status()
    while (progress := shop.api.get("teach").json()["training"])["is_running"]:
        time.sleep(0.2)
    assert "Run good pieces again" in progress["error"]
    assert not [*state.glob(".scratch*"), *state.glob("models/*")]


def test_history_opens_in_a_browser_that_knows_no_time_zone(open_shop):
    shop = open_shop(boards(0))
    for zone in ("Etc/Unknown", "America"):
        assert shop.api.get("history", params={"zone": zone}).status_code == 200
