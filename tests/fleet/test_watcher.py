"""`flawline watch --web` between a real broker and a real store."""

import json
import time
from contextlib import ExitStack, closing

import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.errors import DeviceError
from flawline.fleet import watcher as watcher_module
from flawline.fleet.collection import Collection
from flawline.fleet.differences import differences
from flawline.fleet.watcher import Watcher
from flawline.grading.dirt import count_dirt
from flawline.grading.judgement import Judgement
from flawline.mqtt.embedded_broker import embedded_broker
from flawline.mqtt.settings import MqttSettings
from flawline.reporting.messages import StateMessage
from flawline.store.settings import StoreSettings
from flawline.store.totals import Filter
from tests.fleet.test_watch import state
from tests.soak.pieces import made_up_piece, made_up_record, provenance
from tests.store.rig import sections
from tests.store.test_store_faults import full_disk


class Watching:
    def __init__(self, url, folder, tries_both=False, records_mb=2000, **mqtt):
        self.collection = Collection(folder, StoreSettings(records_mb=records_mb))
        self.store = self.collection.store
        self.watcher = Watcher(MqttSettings(url=url, **mqtt), self.collection, tries_both)
        self.run_until(lambda: self.watcher.is_current)
        self.watcher.step(0)  # sends the subscriptions
        time.sleep(0.1)

    def run_until(self, condition, timeout_s=20):
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline_s, self.watcher.alarms.standing
            self.watcher.step(0.02)

    def run_until_pieces(self, count):
        self.run_until(lambda: self.store.last_seq() >= count)

    def station(self, name="saw-1"):
        with self.watcher.fleet() as fleet:
            return fleet.stations.get(name)

    def kill(self):
        """Nothing more is committed or acknowledged."""
        self.watcher._client.close(with_will=True)
        self.collection.close()


@pytest.fixture
def watch(tmp_path):
    with ExitStack() as stack:

        def start(url, **options):
            stack.callback((made := Watching(url, tmp_path / "watch", **options)).kill)
            return made

        yield start


def deliver(station):
    station.run_until(lambda: not station.reporter.backlog and station.reporter._publisher.sender.is_idle)


def test_it_holds_what_the_stations_hold(mosquitto, rig, watch, tmp_path):
    mosquitto.start("max_packet_size 8000")
    watching = watch(mosquitto.url)
    stations = {name: rig(mosquitto, state=tmp_path / name, station=name, seed=name) for name in ("a", "b")}
    for name, station in stations.items():
        station.add(20, lot=f"L-{name}", pictures=sections(), defects=8)
        station.add(1, defects=200, product="oak")  # is shortened on the way
        piece = made_up_piece(station.chance, 4)[0]
        dirt = count_dirt([defect.area_mm2 for defect in piece.defects], 0.1, grammage_g_m2=200)
        station.reporter.report_piece(piece, Judgement("pass", dirt=dirt), station.clock.utc(), provenance("pulp"))
        station.reporter.report_gap(40, "a frame was dropped")
        station.reporter.report_gate(piece.id, "missed", 12)
        station.add(0)
        deliver(station)
    watching.run_until_pieces(44)
    watching.run_until(lambda: watching.store.events("gate", Filter(station="b")))
    for name, station in stations.items():
        own, here = station.store, Filter(station=name)
        assert vars(watching.store.totals(here)) == {k: pytest.approx(v) for k, v in vars(own.totals()).items()}
        assert [(each.label, each.defects) for each in watching.store.pareto(here)] == [
            (each.label, each.defects) for each in own.pareto()
        ]
        assert [(row.station_seq, row.id, row.gate) for row in watching.store.pieces(here)] == [
            (row.seq, row.id, row.gate) for row in own.pieces()
        ]
        assert watching.store.events("gap", here) == own.events("gap")
        dirt = watching.store.dirt_by_lot(here)["pulp"]
        assert dirt.mm2_per_m2_interval == pytest.approx(own.dirt_by_lot()["pulp"].mm2_per_m2_interval)
        assert dirt.mm2_per_kg == pytest.approx(own.dirt_by_lot()["pulp"].mm2_per_kg)
    reject = next(record for record in stations["b"].store.records() if record["verdict"] == "reject")
    watching.run_until(lambda: reject["defect_index"] in watching.collection.picture_numbers("b", reject["id"]))


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_kill_before_or_after_the_commit_loses_and_repeats_nothing(mosquitto, watch, tmp_path, monkeypatch, protocol):
    sender = mosquitto.listen("nothing")
    watch(mosquitto.url, protocol=protocol).kill()
    for seq in (*range(1, 30), 33):
        sender.publish("flawline/saw-1/piece", made_up_record(seq).payload())
    for victim, name in ((Collection, "add"), (watcher_module.MqttClient, "acknowledge")):
        with monkeypatch.context() as patch, ExitStack() as stack:
            collection = stack.enter_context(closing(Collection(tmp_path / "watch", StoreSettings())))
            watcher = Watcher(MqttSettings(url=mosquitto.url, protocol=protocol), collection)
            patch.setattr(victim, name, lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                for _ in range(500):
                    watcher.step(0.02)
            watcher._client.poll(0)
            watcher._client.close(with_will=True)
    watching = watch(mosquitto.url, protocol=protocol)
    watching.run_until(lambda: watching.station().repeats and watching.store.last_seq() >= 30)
    assert (watching.store.totals().pieces, watching.station().gaps) == (30, [(30, 32)])
    watching.kill()
    watching = watch(mosquitto.url, protocol=protocol)
    sender.publish("flawline/saw-1/piece", made_up_record(31).payload())
    watching.run_until_pieces(31)
    assert watching.station().gaps == [(30, 30), (32, 32)]


def test_with_a_full_disk_records_wait_on_the_broker(mosquitto, watch, monkeypatch):
    monkeypatch.setattr(watcher_module, "RETRY_STORE_S", 0.05)
    watching, sender = watch(mosquitto.url), mosquitto.listen("nothing")
    for seq in range(1, 21):
        sender.publish("flawline/saw-1/piece", made_up_record(seq).payload())
    with full_disk():
        watching.run_until(lambda: "disk" in watching.watcher.alarms.standing)
    watching.run_until_pieces(20)
    assert (watching.watcher.alarms.standing, watching.station().missing, watching.station().repeats) == ({}, 0, 0)


def test_a_burst_that_outruns_the_brokers_queue_is_fetched_later(mosquitto, watch, monkeypatch):
    monkeypatch.setattr(watcher_module, "ASK_AGAIN_AFTER_S", 0.2)
    mosquitto.start("max_queued_messages 30")
    watching, sender = watch(mosquitto.url), mosquitto.listen("nothing")
    for seq in range(1, 101):  # more than the sockets' buffers hold
        sender.publish("flawline/saw-1/piece", made_up_record(seq, 0).payload() + b" " * 100_000)
    assert "being dropped" in (mosquitto.folder / "mosquitto.log").read_text()
    watching.run_until(lambda: sender.publish("flawline/saw-1/state", state(last_seq=100)) or watching.station())
    watching.run_until(lambda: sender.publish("flawline/saw-1/state", state(last_seq=100)) or watching.station().state)
    watching.run_until_pieces(100)
    assert not watching.station().missing


def test_bad_messages_are_counted_and_spoil_nothing(mosquitto, watch):
    watching, sender = watch(mosquitto.url), mosquitto.listen("nothing")
    good = json.loads(made_up_record(1).payload())
    changes = [
        *({"seq": 2**70}, {"seq": -1}, {"length_mm": 1e308}, {"score": float("nan")}, {"verdict": "fine"}),
        *({"time": "9999-12-31T23:59:59-23:00"}, {"time": "noon"}, {"schema": 2}, {"id": ""}, {"lot": "x" * 999}),
        *({"class_counts": {str(number): 1 for number in range(500)}}, {"reason": "x" * 3_000_000}, {"lot": "\ud800"}),
    ]
    bad = [("piece", json.dumps(good | change)) for change in changes]
    bad += [(kind, text) for kind in ("piece", "alarm", "state") for text in (b"\xff{", "[" * 50_000, "7")]
    bad += [("piece", ""), ("image/x/0", "<script>"), ("image", b"\xff\xd8\xff"), ("image/x/y", b"\xff\xd8\xff")]
    for kind, payload in bad:
        sender.publish(f"flawline/saw-1/{kind}", payload)
    odd = {"station": "another", "dirt": {"counts": 1, "sums": []}, "defect_index": 99, "new_field": 1}
    sender.publish("flawline/saw-1/piece", json.dumps(good | odd))
    watching.run_until(lambda: watching.store.last_seq() and watching.station().unreadable >= len(bad))
    assert watching.station().unreadable == len(bad)
    assert [record["station"] for record in watching.store.records()] == ["saw-1"]


def test_a_station_with_two_series_has_the_gaps_of_each_and_they_can_be_dismissed(mosquitto, watch):
    watching, sender = watch(mosquitto.url), mosquitto.listen("nothing")
    for series, seq in (("a", 1), ("b", 7), ("a", 3), ("b", 8)):
        sender.publish("flawline/saw-1/piece", made_up_record(seq, series=series).payload())
    sender.publish("flawline/saw-1/state", state(series="b", last_seq=10))
    watching.run_until(lambda: watching.station() and watching.station().state)
    assert watching.station().gaps == [(2, 2), (9, 10)]
    watching.watcher.dismiss("saw-1")
    watching.watcher.step(0)
    watching.run_until(lambda: not watching.collection.stations()["saw-1"].missing)


def test_the_oldest_records_make_room(tmp_path):
    with closing(Collection(tmp_path, StoreSettings(records_mb=1))) as collection:
        record = made_up_record(1, 8)
        collection.add([("saw-1", record.model_copy(update={"id": str(number)})) for number in range(1200)], {})
        for _ in range(5):
            collection.maintain()
        assert 100 < collection.store.totals().pieces == len(list(collection.store.records())) < 1200


def test_it_falls_back_for_the_demos_broker(rig, watch):
    with embedded_broker(0) as url:
        watching = watch(url, tries_both=True)
        station = rig(MqttSettings(url=url), protocol="3.1.1")
        station.add(25)
        deliver(station)
        watching.run_until_pieces(25)
        assert watching.watcher.alarms.standing == {}


def test_the_folders_of_a_station_and_a_watch_do_not_mix(rig, tmp_path):
    rig().close()
    with pytest.raises(DeviceError, match="folder of a station"):
        Collection(tmp_path / "state", StoreSettings())
    Collection(tmp_path / "watch", StoreSettings()).close()
    with pytest.raises(DeviceError, match="folder of `flawline watch --web`"):
        rig(state=tmp_path / "watch")


@pytest.mark.parametrize(
    ("options", "words"),
    [("--web --host 0.0.0.0", "needs a password"), ("--port 1", "only with --web"), ("--web --json", "only without")],
)
def test_options_that_cannot_work_are_refused(mosquitto, tmp_path, options, words):
    arguments = ["watch", "--broker", mosquitto.url, "--seconds", "0.1", *options.split()]
    result = CliRunner().invoke(main, arguments, env={"XDG_DATA_HOME": str(tmp_path)})
    assert result.exit_code
    assert words in result.stderr


def test_the_station_that_differs_is_found():
    def of(**fields):
        return StateMessage.model_validate_json(
            state(**{"product": "pine", "model_hash": "m", "firmware": "1"} | fields)
        )

    states = {"a": of(), "b": of(), "c": of(rules_hash="r"), "old": of(model_hash=None, firmware="0")}
    states |= {"oak-1": of(product="oak", sensitivity=0.5), "oak-2": of(product="oak", sensitivity=0.0)}
    assert {name: fields for name, fields in differences(states).items() if fields} == {
        "c": ["rules_hash"],
        "old": ["firmware"],
        "oak-1": ["sensitivity"],
        "oak-2": ["sensitivity"],
    }
