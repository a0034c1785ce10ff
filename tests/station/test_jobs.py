import numpy as np
import pytest

from flawline.errors import SettingsError
from tests.station.rigs import piece, rig_for, run_for, station_on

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


def test_choices_outlast_a_restart_until_the_file_says_otherwise(spot_model, tmp_path):
    with station_on(rig_for([]), tmp_path, spot_model) as station:
        station.jobs.start_lot("7")
        station.jobs.set_sensitivity(0.5)
    with station_on(rig_for([]), tmp_path, spot_model) as station:
        assert (station.state().lot, station.product.sensitivity) == ("7", 0.5)
    with station_on(rig_for([]), tmp_path, spot_model, {"sensitivity": -0.2}) as station:
        assert station.product.sensitivity == -0.2


def test_rules_that_do_not_fit_a_new_model_come_back_with_the_old_one(spot_model, tmp_path):
    with station_on(rig_for([]), tmp_path, "lumber", {"rules": "softwood"}) as station:
        before = station.product.settings
        station.jobs.use_model(spot_model)
        assert (station.product.model.name, station.product.settings.rules) == ("spots", None)
        station.jobs.roll_back_model()
        assert station.product.settings == before
        with pytest.raises(SettingsError, match="no earlier model"):
            station.jobs.roll_back_model()


def test_a_model_that_does_not_load_changes_nothing(spot_model, tmp_path):
    with station_on(rig_for([]), tmp_path, spot_model) as station:
        with pytest.raises(SettingsError):
            station.jobs.use_model("nonesuch")
        assert (station.product.model.name, station.jobs.can_roll_back) == ("spots", False)
