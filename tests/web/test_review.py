"""Reviewing pieces, exporting them, and the station's models."""

import io
import zipfile

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from flawline_tools.datasets import read_dataset
from tests.web.shop import boards
from tests.web.test_browser import BACKGROUND_JOB_MS, assert_fits_the_screen, press


def mark(shop, record, kind, **details):
    shop.api.post(f"pieces/{record.id}/annotations", json={"kind": kind, **details}).raise_for_status()


def unzipped(response, folder):
    zipfile.ZipFile(io.BytesIO(response.raise_for_status().content)).extractall(folder)
    return sorted(folder.iterdir())


def drag_box(page, left, top, right, bottom):
    """In shares of the piece's width."""
    press(page, "Mark a missed defect")
    face = page.locator(".face svg")
    width_px = face.bounding_box()["width"]
    first, last = ({"x": x * width_px, "y": y * width_px} for x, y in ((left, top), (right, bottom)))
    face.drag_to(face, source_position=first, target_position=last)


def test_only_reviewed_pieces_are_exported_as_truth_and_each_product_apart(open_shop, tmp_path):
    drawings = boards(3, 3, 3, 3, 3)
    shop = open_shop(drawings)
    corrected, good, begun = shop.run(3)
    mark(shop, corrected, "false_alarm", defect_index=0)
    mark(shop, corrected, "renamed", defect_index=1, label="worm_hole")
    mark(shop, corrected, "miss", label="wane: edge", box_mm=[12, 24, 36, 60])
    mark(shop, corrected, "reviewed")
    mark(shop, good, "false_alarm")
    mark(shop, begun, "confirmed", defect_index=0)
    shop.station.jobs.switch_product("ungraded")
    mark(shop, shop.run(2)[-1], "reviewed")
    shop.station.jobs.switch_product("pine")

    [folder] = unzipped(shop.api.get("teach/data-set.zip"), tmp_path / "reviewed")
    dataset = read_dataset(folder.parent)
    first, second = dataset.samples
    assert first.piece != second.piece and shop.station.name in first.path.name
    kept = [defect.label for defect in corrected.defects[2:]]
    assert [label.name for label in first.labels] == ["worm_hole", *kept, "wane: edge"]
    belt_px = (first.read().shape[1] - drawings[0].pixels.shape[1]) / 2
    assert first.labels[-1].box_px == pytest.approx((50 + belt_px, 100, 150 + belt_px, 250), abs=6)
    true_centres = np.array([np.reshape(defect.box_px, (2, 2)).mean(axis=0) for defect in drawings[0].defects])
    assert (
        np.abs(true_centres + np.array([belt_px, 0]) - np.reshape(first.labels[0].box_px, (2, 2)).mean(axis=0))
        .max(axis=1)
        .min()
        < 15
    )
    assert good.defects and second.is_clear
    assert f"{folder.name} --mm-per-px 0.24 --start-from lumber" in (folder / "README.md").read_text()

    for annotation in shop.station.reporter.store.annotations.of_piece(corrected.id)[:2]:
        shop.api.post(f"annotations/{annotation.id}/remove")
    folders = unzipped(shop.api.get("review/pieces.zip"), tmp_path / "all")
    assert {"pine-0.24mm-reviewed", "pine-0.24mm-unreviewed", "ungraded-0.24mm-reviewed"} <= {f.name for f in folders}
    assert read_dataset(folders[0]).classes == dataset.classes  # though no worm hole is left
    assert [row["station_seq"] for row in shop.api.get("review/marked?product=pine").json()] == [3, 2, 1]


def test_marks_of_one_place_count_once_and_the_queue_leads_with_the_least_sure(open_shop):
    shop = open_shop(boards(3, 0, 3, 3))
    first, _, *others = shop.run(4)
    for shift in (0, 2):
        mark(shop, first, "false_alarm", defect_index=0)
        mark(shop, first, "miss", label="crack", box_mm=[12 + shift, 24, 36, 60 + shift])
    mark(shop, first, "miss", label="crack", box_mm=[50, 24, 70, 60])
    review = shop.api.get("review").json()
    assert (review["marks"], review["reviewed"]) == ({"false_alarm": 1, "miss": 2}, 0)
    assert review["queue"][0] == first.id
    others.sort(key=lambda record: min(defect.score for defect in record.defects))
    assert review["queue"].index(others[0].id) < review["queue"].index(others[1].id)
    mark(shop, first, "reviewed")
    assert first.id not in shop.api.get("review").json()["queue"]


def test_a_model_is_downloaded_uploaded_and_removed(open_shop):
    shop = open_shop(boards(0))
    content = shop.api.get("models/model.zip?model=lumber").content
    assert shop.api.post("models/upload?file=lumber.zip", content=content).json() == {"model": "lumber-2"}
    shop.api.post("teach/use", json={"model": "lumber-2"}).raise_for_status()
    assert "Product pine uses" in shop.api.post("models/remove", json={"model": "lumber-2"}).text
    assert "cannot be removed" in shop.api.post("models/remove", json={"model": "lumber"}).text
    shop.api.post("teach/use", json={"model": "lumber-percentile"}).raise_for_status()
    shop.api.post("models/remove", json={"model": "lumber-2"}).raise_for_status()
    shop.api.post("teach/roll-back").raise_for_status()
    assert shop.station.product.model.name == "lumber"

    incomplete = io.BytesIO()
    with zipfile.ZipFile(incomplete, "w") as archive:
        archive.writestr("model.json", zipfile.ZipFile(io.BytesIO(content)).read("lumber/model.json"))
    for name, body, text in (
        ("cut.zip", content[:5000], "cut.zip: damaged"),
        ("best.onnx", b"x", "flawline-tools import"),
        ("part.zip", incomplete.getvalue(), "part.zip/"),
    ):
        assert text in shop.api.post(f"models/upload?file={name}", content=body).json()["error"]
    assert not [*shop.station.state_folder.glob("models/*"), *shop.station.state_folder.glob(".*-*/")]


@pytest.mark.browser
def test_pieces_are_reviewed_from_the_queue_and_found_again_in_history(open_shop, visit):
    shop = open_shop(boards(4, 3, 0))
    records = {record.id: record for record in shop.run(3)}
    record = shop.records[0]
    mark(shop, record, "confirmed", defect_index=2)
    page = visit(shop, "teach")
    expect(page.locator(".queue .tile")).to_have_count(3)
    queue = shop.api.get("review").json()["queue"]
    press(page, "Review them")
    page.get_by_role("button", name="False alarm").first.dblclick(delay=150)
    expect(page.locator(".struck")).to_have_count(1)
    press(page, "Rename")
    expect(page.get_by_label("Kind of defect")).to_have_value("")
    page.get_by_label("Kind of defect").select_option(label="A new kind…")
    page.get_by_label("Name of the new kind").fill("Worm hole")
    press(page, "Rename it")
    expect(page.locator(".defects")).to_contain_text("Worm hole")
    drag_box(page, 0.1, 0.05, 0.3, 0.15)
    page.get_by_label("Kind of defect").select_option("worm_hole")
    press(page, "Mark it")
    expect(page.locator(".defects")).to_contain_text("Missed: worm hole")
    press(page, "Finish the review")
    expect(page.get_by_role("heading", name=f"Piece {records[queue[1]].seq}")).to_be_visible()
    press(page, "Close")
    expect(page.locator("main")).to_contain_text("1 piece reviewed")
    annotations = shop.station.reporter.store.annotations.of_piece(record.id)
    assert [each.kind for each in annotations] == ["confirmed", "false_alarm", "renamed", "miss", "reviewed"]
    assert annotations[3].box_mm[::2] == pytest.approx((0.1 * record.width_mm, 0.3 * record.width_mm), abs=0.5)

    page = visit(shop, "history", "phone")
    page.get_by_label("Only marked pieces").check()
    expect(page.locator(".piece")).to_have_count(1)
    page.locator(".piece", has_text="reviewed").click()
    expect(page.get_by_role("dialog")).to_contain_text("Reviewed: its defects are as listed")
    assert_fits_the_screen(page)


@pytest.mark.browser
def test_corrections_adapt_the_model_while_inspection_goes_on_and_it_is_rolled_back(open_shop, visit):
    drawings = boards(*[0] * 10)
    for at, drawing in enumerate(drawings):
        cv2.circle(drawing.pixels, (80 + 25 * at, 200 + 80 * at), 22, (60, 50, 50), 5)  # a grader's stamp
    knot = drawings[-1].pixels
    cv2.ellipse(knot, (120, 300), (26, 34), 0, 0, 360, (35, 55, 90), -1)
    shop = open_shop(drawings)
    assert all(record.defects for record in shop.run(7))
    page = visit(shop, "teach")
    press(page, "Adapt the model")
    expect(page.locator(".toast")).to_contain_text("3 reviewed pieces or more")
    expect(page.locator(".queue .tile")).to_have_count(7)
    queue = shop.api.get("review").json()["queue"]
    press(page, "Review them")
    for piece_id in queue:
        seq = next(record.seq for record in shop.records if record.id == piece_id)
        expect(page.get_by_role("heading", name=f"Piece {seq}")).to_be_visible()
        press(page, "The whole piece is good")
    expect(page.locator("main")).to_contain_text("7 pieces reviewed")
    press(page, "Adapt the model")
    expect(page.locator("main")).to_contain_text("Inspection goes on meanwhile")
    assert shop.run(1)[0].model == "lumber"
    expect(page.locator("main .note")).to_contain_text("lumber-adapted is ready", timeout=BACKGROUND_JOB_MS)
    before, after = map(int, page.get_by_role("row", name="False alarms").locator("b").all_inner_texts())
    assert before >= 7 and after <= 1
    press(page, "Use it now")
    expect(page.locator(".toast")).to_contain_text("In use from the next piece")
    stamped, knotty = shop.run(2)
    assert knotty.model == "lumber-adapted"
    assert [(round(defect.along_mm / 10), defect.label[-4:]) for defect in knotty.defects] == [(7, "knot")]
    assert stamped.model == "lumber" or not stamped.defects
    press(page, "Roll back")
    expect(page.locator(".toast")).to_contain_text("Back to lumber.")
