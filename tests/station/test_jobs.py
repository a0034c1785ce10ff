import hashlib
import json

import numpy as np
import pytest

from flawline.errors import SettingsError
from flawline.station import jobs
from flawline.station.settings import ProductSettings
from tests.station.rigs import MM_PER_PX, piece, rig_for, run_for, station_on

RANDOM = np.random.default_rng(0)


def test_a_change_of_product_or_lot_waits_for_the_end_of_the_piece(spot_model, tmp_path):
    rig = rig_for([piece(RANDOM, 1500, [100, 1400]) for _ in range(2)])
    products = {"strict": {"model": str(spot_model)}, "lax": {"model": str(spot_model), "sensitivity": -1}}
    with station_on(rig, tmp_path, spot_model, products=products) as station:
        run_for(station, rig.clock, 0.6)
        station.jobs.switch_product("lax")
        station.jobs.start_lot("7", "Mill")
        run_for(station, rig.clock, 10)
        with pytest.raises(SettingsError, match="Did you mean strict"):
            station.jobs.switch_product("strikt")
    seen = [(record.product, record.lot, record.defect_count, record.verdict) for record in station.records]
    assert seen == [("strict", None, 2, "reject"), ("lax", "7", 0, "pass")]


def test_one_product_of_each_kind_is_loaded_at_the_start_so_that_no_change_compiles(spot_model, tmp_path, monkeypatch):
    loaded, load = [], jobs.load_product
    monkeypatch.setattr(jobs, "load_product", lambda name, *others: loaded.append(name) or load(name, *others))
    spots = {"model": str(spot_model)}
    products = {"first": spots, "alike": spots, "gone": {"model": "/no/model"}, "knots": {"model": "lumber"}}
    with station_on(rig_for([]), tmp_path, spot_model, products=products) as station:
        assert (station.product.name, loaded) == ("first", ["first", "knots"])


def test_choices_outlast_a_restart_until_the_file_says_otherwise(spot_model, tmp_path):
    with station_on(rig_for([]), tmp_path, spot_model) as station:
        station.jobs.start_lot("7")
        station.jobs.set_sensitivity(0.5)
    with station_on(rig_for([]), tmp_path, spot_model) as station:
        assert (station.state().lot, station.product.sensitivity) == ("7", 0.5)
    with station_on(rig_for([]), tmp_path, spot_model, {"sensitivity": -0.2}) as station:
        assert station.product.sensitivity == -0.2


def lumber_files(tmp_path):
    (tmp_path / "rules.yaml").write_text("grades: [{name: A, rules: [{defects: crack, count: 0}, {count: 9}]}]")
    (tmp_path / "parts.csv").write_text("length_mm,crack,unknown\n100,none,none")
    return {"rules": tmp_path / "rules.yaml", "cutting": {"parts": tmp_path / "parts.csv"}}


@pytest.mark.parametrize(("change", "cuts", "made"), [("sensitivity", [3, 1], 4), ("lot", [3, 3], 3)])
def test_a_board_in_view_counts_once_and_for_its_own_lot(spot_model, tmp_path, change, cuts, made):
    (tmp_path / "parts.csv").write_text(f"name,length_mm,quantity\nRail,{400 * MM_PER_PX},4")
    rig, product = rig_for([piece(RANDOM, 1500, []) for _ in range(2)]), {"cutting": {"parts": tmp_path / "parts.csv"}}
    with station_on(rig, tmp_path, spot_model, product) as station:
        run_for(station, rig.clock, 0.6)
        station.jobs.start_lot("7") if change == "lot" else station.jobs.set_sensitivity(0.1)
        run_for(station, rig.clock, 10)
    assert [len(record.cuts) for record in station.records] == cuts
    assert [record.sensitivity for record in station.records] == [0, 0 if change == "lot" else 0.1]
    with station_on(rig_for([]), tmp_path, spot_model, product) as station:
        assert station.jobs.job.tally.made(station.product.judge.parts_file) == {"Rail": made}


def test_rules_and_parts_stay_with_a_new_model_and_a_typo_is_still_refused(spot_model, tmp_path):
    rig, files = rig_for([piece(RANDOM, 600, [100])]), lumber_files(tmp_path)
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest()[:12] for path in (files["rules"], tmp_path / "parts.csv")]
    with station_on(rig, tmp_path, "lumber", files) as station:
        station.jobs.use_model(spot_model)
        run_for(station, rig.clock, 10)
        files["rules"].write_text(files["rules"].read_text() + "\nignore: [spot]")
        station.jobs.switch_product("spots")
        assert station.product.judge.rules.uncovered_classes(["spot"]) == []
        files["rules"].write_text(files["rules"].read_text().replace("crack", "crak"))
        with pytest.raises(SettingsError, match="no defect called crak"):
            station.jobs.switch_product("spots")
    (record,) = station.records
    assert (record.verdict, record.rule, bool(record.cuts)) == ("reject", "unnamed class", True)
    assert [record.rules_hash, record.parts_hash] == hashes


def test_rules_that_the_released_version_set_aside_come_back(spot_model, tmp_path):
    files = lumber_files(tmp_path)
    values = {"model": str(spot_model), "sensitivity": 0.0, "rules": None, "cutting": None}
    in_file = ProductSettings(profile="p", model="lumber", **files).model_dump(mode="json", include=set(values))
    changes = {"values": values, "replaced": in_file, "earlier_models": [{}, values]}
    (tmp_path / "choices.json").write_text(json.dumps({"format": 1, "changes": {"spots": changes}}))
    with station_on(rig_for([]), tmp_path, "lumber", files) as station:
        for _ in range(2):
            product = station.product
            assert (product.model.name, bool(product.judge.rules), len(product.judge.parts)) == ("spots", True, 1)
            station.jobs.roll_back_model()


def test_rolling_back_restores_the_model_before(spot_model, tmp_path):
    with station_on(rig_for([]), tmp_path, "lumber", {"rules": "softwood"}) as station:
        before = station.product.settings
        station.jobs.use_model(spot_model)
        assert (station.product.model.name, station.product.settings.rules) == ("spots", before.rules)
        station.jobs.roll_back_model()
        assert station.product.settings == before
        with pytest.raises(SettingsError, match="no earlier model"):
            station.jobs.roll_back_model()


def test_a_model_that_does_not_load_changes_nothing(spot_model, tmp_path):
    with station_on(rig_for([]), tmp_path, spot_model) as station:
        with pytest.raises(SettingsError):
            station.jobs.use_model("nonesuch")
        assert (station.product.model.name, station.jobs.can_roll_back) == ("spots", False)
