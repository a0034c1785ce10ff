"""The saw screen, by keys and by touch."""

import numpy as np
import pytest
from playwright.sync_api import expect

from flawline.sim.materials import lumber
from tests.web.test_browser import MARKUP, assert_fits_the_screen, press

pytestmark = pytest.mark.browser

LOOK_MS = 450  # the screen takes no report on a board that has only just appeared


def test_the_operator_works_through_the_queue(open_shop, visit):
    shop = open_shop([lumber.draw(np.random.default_rng(5), 550, 100, 0)] * 5)
    shop.station.jobs.start_lot(MARKUP)
    page = visit(shop, "saw")
    expect(page.locator(".saw-board")).to_contain_text("No board waits")
    records = shop.run(5)
    (cut,) = records[0].cuts
    progress = page.locator(".saw-part", has_text=cut.part)

    def expect_board(page, seq):
        expect(page.locator("h1")).to_have_text(f"Board {seq}")
        page.wait_for_timeout(LOOK_MS)

    expect_board(page, 1)
    expect(page.locator(".saw-cuts b")).to_have_text([f"{mm:g}" for mm in (10, cut.end_mm, cut.end_mm - 10)])
    expect(page.locator(".saw-board img")).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator(".saw-next")).to_have_count(4)
    expect(progress).to_contain_text("0 of 60 + 5 planned")
    with page.expect_popup() as ticket:
        press(page, "Print ticket")
    expect(ticket.value.locator("article")).to_contain_text(MARKUP)
    expect(ticket.value.locator(".at")).to_have_text(f"10{cut.end_mm:g}{cut.end_mm - 10:g}")
    ticket.value.close()

    page.keyboard.down("Enter")  # the focus is still on the ticket's button
    expect_board(page, 2)
    page.keyboard.down("Enter")  # held down, it repeats
    page.keyboard.up("Enter")
    page.keyboard.press("s")
    expect_board(page, 3)
    expect(progress).to_contain_text("1 of 60 + 3 planned")
    page.keyboard.press("u")
    expect_board(page, 2)
    expect(progress).to_contain_text("1 of 60 + 4 planned")

    phone = visit(shop, "saw", "phone")
    expect_board(phone, 2)
    phone.locator(".saw-cuts button").tap()
    expect(phone.locator(".saw-cuts")).to_contain_text("spoiled")
    assert_fits_the_screen(phone)
    phone.get_by_role("button", name="Done").tap()
    expect_board(page, 3)
    expect(progress).to_contain_text("1 of 60 + 3 planned")
    page.locator(".saw-next").last.click()
    press(page, "Cut as planned")
    expect_board(page, 5)
    expect(progress).to_contain_text("3 of 60 + 1 planned")
    rows = shop.api.get("history/export.csv", params={"rows": "cuts"}).text.splitlines()[1:]
    assert [row.split(",")[-3] for row in rows] == ["done", "spoiled", "done", "done", "waiting"]
