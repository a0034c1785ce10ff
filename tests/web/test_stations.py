"""The page for many stations, from the command line to the browser."""

import csv
import subprocess
import sys
from datetime import datetime, timezone
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from flawline.reporting.messages import AlarmMessage
from tests.fleet.test_watch import state
from tests.mqtt.brokers import mosquitto  # noqa: F401
from tests.soak.mosquitto import wait_until
from tests.soak.pieces import made_up_record
from tests.store.rig import sections

pytestmark = pytest.mark.browser

MARKUP = '=1+1 <img src=x onerror="alert(1)">'
PASSWORD = "a good password"


@pytest.fixture
def watch(mosquitto, tmp_path):  # noqa: F811
    mosquitto.start("log_type subscribe")
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n")
    options = ["--broker", mosquitto.url, "--state", tmp_path / "watch", "--port", "0", "--seconds", "600"]
    command = [
        sys.executable,
        "-m",
        "flawline",
        "watch",
        "--web",
        *options,
        "--page-password-file",
        tmp_path / "password",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            wait_until(lambda: "flawline/+/image" in (mosquitto.folder / "mosquitto.log").read_text())
            yield SimpleNamespace(url=url, broker=mosquitto, publish=mosquitto.listen("nothing").publish)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_an_owner_follows_three_stations(watch, visit):
    page = visit(watch, "stations", "phone")
    assert page.request.get(f"{watch.url}api/stations").status == 401
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("main")).to_contain_text("No station has been heard")

    set_up = {"product": "pine", "model": "lumber", "model_hash": "9f2c41", "rules_hash": "aaaaaa", "last_seq": 6}
    for name in ("saw-1", "saw-2", "saw-3"):
        is_odd = name == "saw-3"
        for seq in (1, 2, 6) if is_odd else range(1, 7):
            record = made_up_record(seq, lot=MARKUP if is_odd else "L-1", verdict="reject", defect_index=1)
            watch.publish(f"flawline/{name}/piece", record.payload())
        odd = {"rules_hash": "bbbbbb", "state": "drift", "alarms": {"drift": MARKUP}, "lot": MARKUP} if is_odd else {}
        watch.publish(f"flawline/{name}/state", state(**set_up | odd), retain=True)
    watch.publish(f"flawline/saw-3/image/{record.id}/1", sections()[0].jpeg)
    alarm = AlarmMessage(station="saw-3", time=datetime.now(timezone.utc), code="drift", message=MARKUP, active=True)
    watch.publish("flawline/saw-3/alarm", alarm.payload())
    first = page.locator(".station").first
    for words in ("saw-3", f"Drift: {MARKUP}", "3 pieces missing here: 3 to 5", "Set up differently: Rules"):
        expect(first).to_contain_text(words)
    expect(page.locator(".set-ups .badge")).to_have_text("bbbbbb")
    expect(first.locator("img")).to_have_js_property("naturalWidth", 150)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    first.get_by_role("button", name="Dismiss").click()
    expect(first).not_to_contain_text("missing")

    first.get_by_role("button", name="Latest defect").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("saw-3")
    expect(dialog.locator(".defect img")).to_have_count(1)
    expect(dialog.get_by_role("button", name="False alarm")).to_have_count(0)
    page.go_back()
    first.get_by_role("link", name="saw-3").click()
    expect(page.locator("button.piece")).to_have_count(3)
    expect(page.locator("main")).to_contain_text(f"saw-3: {MARKUP}")
    rows = list(
        csv.DictReader(page.request.get(f"{watch.url}api/history/export.csv").body().decode("utf-8-sig").splitlines())
    )
    assert (len(rows), rows[-1]["station"], rows[-1]["seq"], rows[-1]["lot"]) == (15, "saw-3", "6", f"'{MARKUP}")
    report = page.request.get(f"{watch.url}api/history/report").text()
    assert "saw-2" in report
    assert "saw-3: =1+1" in report
    assert "<img src=x" not in report

    page.goto(f"{watch.url}#stations")
    watch.broker.kill()
    expect(page.locator("#alarms")).to_contain_text("The broker at")
    expect(page.locator(".station .badge").first).to_have_text("Not known")
