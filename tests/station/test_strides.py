"""Passing over frames, and handing work to other threads, change no record."""

from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from flawline.hardware.settings import GateSettings
from flawline.tracking.conveyor import Conveyor
from tests.station.rigs import ENCODER, MM_PER_PX, piece, random_pieces, records_of, rig_for, run_for, station_on

SLOW = [(0, 300)]


def inspected(drawings, state, model, rig=None, **settings):
    """The records, and the share of the frames that were inspected."""
    rig = rig or rig_for(drawings, SLOW)
    with mock.patch.object(Conveyor, "advance", autospec=True, side_effect=Conveyor.advance) as advance:
        records = records_of(rig, state, model, **settings)
    return records, advance.call_count / (30 * rig.clock.now_s())


def places_mm(records):
    return [place for each in records for place in (each.length_mm, *(defect.along_mm for defect in each.defects))]


@pytest.mark.parametrize("belt", [{}, ENCODER], ids=["pictures", "encoder"])
def test_frames_are_passed_over_on_a_steady_belt_unless_a_gate_waits(spot_model, tmp_path, belt):
    drawings, _ = random_pieces(4, longest_px=700)
    few, share = inspected(drawings, tmp_path / "a", spot_model, belt=belt)
    gate = GateSettings(pin=0, distance_mm=1500)
    every, gated_share = inspected(drawings, tmp_path / "b", spot_model, belt=belt, gate=gate)
    assert share < 0.6 < 0.95 < gated_share
    assert [record.verdict for record in few] == [record.verdict for record in every]
    assert places_mm(few) == pytest.approx(places_mm(every), abs=1.1)


def test_a_wheel_that_slips_hides_no_belt_between_the_frames_that_are_inspected(spot_model, tmp_path):
    rig = rig_for([piece(np.random.default_rng(0), 4000)])
    slipping = SimpleNamespace(lost_edges=0, position_mm=lambda time_s: rig.belt.position_mm(time_s) / 3, close=list)
    rig.devices = replace(rig.devices, encoder=slipping)
    with station_on(rig, tmp_path, spot_model, belt=ENCODER) as station:
        run_for(station, rig.clock, 10)
    assert [record.verdict for record in station.records] == ["uninspected"]


def test_threads_give_the_same_records_in_the_same_order(spot_model, tmp_path):
    drawings, _ = random_pieces(8, longest_px=2500)
    alone, pooled = (records_of(rig_for(drawings), tmp_path / str(n), spot_model, threads=n) for n in (1, 3))
    assert [record.length_mm for record in alone] == pytest.approx(
        [len(each.pixels) * MM_PER_PX for each in drawings], abs=2
    )
    assert places_mm(pooled) == places_mm(alone)
