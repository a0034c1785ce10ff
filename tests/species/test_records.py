import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import cv2
import httpx
import numpy as np
import pytest

from flawline.files.images import decode_image, encode_image
from flawline.reporting.messages import Identification
from flawline.species import tray
from flawline.species.field_rig import FieldRig
from flawline.station.web_settings import WebSettings
from flawline.web.server import serve_site
from flawline.web.species.screens import rig_routes
from tests.species.woods import flawline, photo, save, save_identification


@contextmanager
def rig_api(library, state):
    with (
        closing(FieldRig(library.folder, state, "rig-1", None)) as rig,
        serve_site(WebSettings(port=0), state, rig_routes(rig, None)) as site,
        httpx.Client(base_url=f"{site.url}api/", headers={"X-Flawline": "1"}, trust_env=False, timeout=60) as api,
    ):
        yield api


def ask(api, pixels, declared=None):
    held = api.post("identify/photos?name=a.png", content=encode_image(pixels, ".png")).json()
    return held, api.post("identify/answer", json={"photos": [held], "declared": declared}).json()


def rows(state, *options):
    return list(csv.DictReader(io.StringIO(flawline("export", state, "--rows", "identifications", *options).stdout)))


def test_save_stores_the_answer_that_was_shown_once_even_after_a_restart(own_library, tmp_path):
    state, digest = tmp_path / "state", own_library.edition.digest
    with rig_api(own_library, state) as api:
        held, shown = ask(api, cv2.resize(photo("drawn oak"), (1300, 1300)), "drawn oak")
        later = api.post("identify/answer", json={"photos": [held]}).json()
    own_library.change(lambda catalogue: catalogue.without("drawn oak"))
    with rig_api(own_library, state) as api, ThreadPoolExecutor() as pool:
        tries = pool.map(lambda _: api.post("specimens", json={"answer_id": shown["id"]}).json()["id"], range(3))
        assert len(set(tries)) == 1
        assert "were saved" in api.post("specimens", json={"answer_id": later["id"]}).text
        (saved,) = api.get("specimens").json()["specimens"]
        kept = decode_image(api.get(f"specimens/{saved['id']}/photos/0.jpg?full=true").content, "kept")
    assert (saved["species"], saved["declaration"], saved["library_hash"]) == ("drawn oak", "agrees", digest)
    assert saved["candidates"][0]["score"] == pytest.approx(shown["candidates"][0]["score"], abs=1e-4)
    assert kept.shape == (1300, 1300, 3)


def test_unsaved_photos_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(tray, "MOST_HELD", 3)
    held = tray.Tray(tmp_path)
    photos = [held.add("a", np.zeros((9, 9, 3), np.uint8)) for _ in range(5)]
    assert sum(held.holds(each.id) for each in photos) == 3 and held.holds(photos[-1].id)


def test_corrections_and_voids_leave_a_trace(library, tmp_path):
    state, oak = tmp_path / "state", save(tmp_path / "oak.png", photo("drawn oak"))
    options = ("-m", library.folder, "--state", state, "--lot", "L-1", "--declared", "drawn maple", "--json", oak)
    first = json.loads(flawline("identify", *options).stdout)

    def amend(*options):
        return flawline("amend", first["id"][:8], "--state", state, "--by", "AB", "--reason", "<i>misread", *options)

    for _ in range(2):
        assert amend("--lot", "L-2", "--declared", "Drawn_Oak").stdout.endswith(": agrees\n")
    (row,) = rows(state, "--lot", "l-2 ")
    assert (row["id"], row["corrections"].count("lot: L-1 → L-2"), rows(state, "--lot", "L-1")) == (first["id"], 1, [])
    last = next(name for name in library.catalogue.species() if name not in str(first["candidates"]))
    assert amend("--declared", last).stdout.endswith(": cannot tell\n")
    assert amend("--declared", last.upper(), "-m", library.folder).stdout.endswith(": disagrees\n")
    amend("--void")
    assert (len(rows(state)), len(rows(state, "--outcome", "voided"))) == (0, 1)
    (report,) = (path.read_text("utf-8") for path in state.glob("specimens/*/report.html"))
    assert report.count("VOID") == 1 and report.count("&lt;i&gt;misread") == 4 and "<td>L-1</td>" in report
    flawline("export", state, "--rows", "identifications", "-o", tmp_path / "load.html")
    assert all(words in (tmp_path / "load.html").read_text("utf-8") for words in ("Specimens: 0.", "Voided, and not"))
    assert amend("--unvoid").exit_code == 0 and len(rows(state)) == 1
    assert flawline("amend", "abcdefgh", "--state", state, "--reason", "x", "--void").exit_code == 1
    assert flawline("amend", first["id"], "--state", state, "--reason", " ", "--void").exit_code == 2


def test_every_specimen_can_be_found(library, tmp_path):
    for number in range(70):
        declaration = "disagrees" if number == 3 else "agrees"
        found = Identification(species="teak", specimen=f"Log_{number}", lot=f"L{number % 2}", declaration=declaration)
        time = save_identification(tmp_path, "rig-1", found).fields["time"]
    with rig_api(library, tmp_path) as api:

        def names(**search):
            return [each["specimen"] for each in api.get("specimens", params=search).json()["specimens"]]

        assert [name for skip in (0, 30, 60) for name in names(skip=skip)] == [f"Log_{n}" for n in range(69, -1, -1)]
        assert names(outcome="disagrees") == ["Log_3"] and names(name="log 3", lot="L0")[-1] == "Log_30"
        assert names(since=time)[0] == "Log_69" != names(until=time)[0]
        report = api.get("specimens/report.html", params={"lot": "L1"}).text
    assert "Specimens: 35." in report and report.index("Log_3<") < report.index("Log_1<")
