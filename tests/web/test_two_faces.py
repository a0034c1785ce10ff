"""Both faces of a board on the page."""

import numpy as np
import pytest
from playwright.sync_api import expect

from flawline.sim.materials import lumber
from tests.web.shop import press

pytestmark = pytest.mark.browser


def test_both_faces_are_shown_and_a_miss_is_marked_on_the_back(open_shop, visit):
    faces = [lumber.draw(np.random.default_rng(seed), 550, 100, 2) for seed in (5, 6)]
    shop = open_shop(faces, product={"back": {"turned_over": True}})
    (record,) = shop.run(1)
    page = visit(shop, "live")
    expect(page.locator(".face-name")).to_have_text(["Front", "Back"])
    expect(page.locator(".strip img").last).not_to_have_js_property("naturalWidth", 0)
    shop.station.pause()
    shop.station.step()
    shop.station.resume()
    expect(page.locator(".verdict")).to_contain_text("Front or back?")
    page.locator(".verdict").get_by_role("button", name="New board").click()
    expect(page.locator(".verdict")).to_contain_text("Waiting")
    page = visit(shop, f"history?piece={record.id}")
    sides = page.locator(".face > svg")
    for index, face in enumerate(("front", "back")):
        expect(sides.nth(index).locator("polygon")).to_have_count(sum(each.face == face for each in record.defects))
    press(page, "Mark a missed defect")
    page.locator(".face").scroll_into_view_if_needed()
    box, across = page.locator(".face").bounding_box(), sides.last.bounding_box()["x"]
    page.mouse.move(across + 30, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(across + 90, box["y"] + 120)
    page.mouse.up()
    page.get_by_label("Kind of defect").select_option("crack")
    press(page, "Mark it")
    expect(sides.last.locator(".annotations rect")).to_have_count(1)
    assert [each.face for each in shop.station.reporter.store.annotations.of_piece(record.id)] == ["back"]
