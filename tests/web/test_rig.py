"""A field inspector's day on a phone, and Identify on a station."""

import re

import pytest
from playwright.sync_api import expect

from flawline.files.images import encode_image
from tests.mqtt.brokers import mosquitto  # noqa: F401
from tests.species.woods import flawline, photo, running, save
from tests.web.shop import assert_fits_the_screen, boards

pytestmark = pytest.mark.browser

MARKUP = '=1+1 <img src=x onerror="alert(1)">'
PASSWORD = "dovetail joint"


def tap(page, name):
    page.get_by_role("button", name=name, exact=True).last.tap()


def go(page, screen):
    page.get_by_role("link", name=screen, exact=True).tap()


def choose(page, *files, button="Choose photos"):
    with page.expect_file_chooser() as chooser:
        tap(page, button)
    chooser.value.set_files([{"name": name, "mimeType": "image/jpeg", "buffer": content} for name, content in files])


def wood(name, seed=100):
    return f"{seed}.jpg", encode_image(photo(f"drawn {name}", seed), quality=95)


def enrol(page, species, *files):
    choose(page, *files)
    tap(page, "Add to library")
    page.get_by_role("dialog").get_by_label("Species").fill(species)
    tap(page, "Add")


def save_as(page, **details):
    tap(page, "Save specimen")
    for label, text in details.items():
        page.get_by_role("dialog").get_by_label(label, exact=True).fill(text)
    tap(page, "Save")
    expect(page.locator(".toast")).to_contain_text(f"Saved: {details['Log']}")


def test_from_an_empty_rig_to_a_printed_load_report_and_a_broker(visit, mosquitto, tmp_path):  # noqa: F811
    """One test with several steps, since a rig takes seconds to start."""
    (tmp_path / "password").write_text(PASSWORD)
    command = ("rig", "-m", tmp_path / "timbers", "--state", tmp_path / "field", "--broker", mosquitto.url)
    command += ("--page-password-file", tmp_path / "password")
    mosquitto.kill()
    with running(*command, "--station", "rig-1", "--port", 0) as rig:
        page = visit(rig, "", "phone")
        page.get_by_label("Password").fill(PASSWORD)
        tap(page, "Sign in")
        expect(page.locator("nav a")).to_have_text(["Identify", "Specimens", "Library"])
        build_the_library(page)
        mend_the_library(page)
        check_the_first_log(page)
        choose(page, wood("rosewood"))
        page.get_by_label("Declared species").fill("Mahogany")
        expect(page.locator("p.note.reject")).to_contain_text("disagrees")
    with running(*command, "--port", rig.url.strip("/").rpartition(":")[2]):
        page.reload()
        expect(page.locator("p.note.reject")).to_contain_text("Declared as Mahogany: disagrees")
        save_as(page, Log="log 2", Note=MARKUP)
        choose(page, wood("eucalypt"))
        expect(page.locator(".headline")).to_have_text("Unknown")
        save_as(page, Log="log 3")
        correct_the_records(page)
        print_the_load(page)
        expect(page.locator("#alarms")).to_contain_text("5 saved here and waiting")
        page.close()
    mosquitto.start()
    listener = mosquitto.listen()
    with running(*command, "--port", 0):
        messages = listener.wait_for("rig-1/identification", 5)
    assert [(each["specimen"], each["lot"], each["declaration"], each["voided"]) for each in messages] == [
        ("log 1", "TRK-12", "agrees", False),
        ("log 2", "TRK-12", "disagrees", False),
        ("log 3", "TRK-12", None, False),
        ("log 1a", "TRK-12", "agrees", False),
        ("log 3", "TRK-12", None, True),
    ]
    assert [each["amends"] for each in messages[3:]] == [messages[0]["id"], messages[2]["id"]]
    oak = save(tmp_path / "oak.png", photo("drawn oak"))
    assert ": agrees" in flawline("identify", "-m", tmp_path / "timbers", "--declared", "Quercus robur", oak).stdout


def build_the_library(page):
    for species, name in ("Oak", "oak"), ("Mahogany", "mahogany"), ("Rosewood", "rosewood"):
        enrol(page, species, wood(name, 1), wood(name, 2))
        expect(page.locator(".toast")).to_contain_text(f"2 photos added to {species}")
    enrol(page, "Mahogony", wood("mahogany", 3))
    assert_fits_the_screen(page)
    tap(page, "Use Mahogany")
    expect(page.locator(".toast")).to_contain_text("1 photo added to Mahogany")
    enrol(page, "Palisander", wood("rosewood", 3))
    expect(page.locator(".toast")).to_contain_text("added to Palisander")
    expect(page.get_by_role("button", name="camera")).to_have_count(0)


def mend_the_library(page):
    go(page, "Library")
    species = page.locator(".wood-row")
    expect(species.nth(2)).to_contain_text("Easily confused with Rosewood")
    assert_fits_the_screen(page)
    species.nth(2).tap()
    tap(page, "Merge")
    page.get_by_label("Into").select_option("Rosewood")
    tap(page, "Merge the two")
    expect(species).to_have_count(3)
    species.nth(1).tap()
    assert_fits_the_screen(page)
    tap(page, "Names")
    page.get_by_label("Scientific").fill("Quercus robur")
    tap(page, "Save the names")
    expect(species.nth(1)).to_contain_text("Quercus robur")
    species.nth(1).tap()
    tap(page, "Remove the species")
    tap(page, "Restore all 2")
    expect(species.nth(1)).to_contain_text("Quercus robur · 2 photos")
    with page.expect_download() as download:
        go(page, "Export")
    choose(page, ("theirs.zip", download.value.path().read_bytes()), button="Import and merge")
    expect(page.locator(".note")).to_contain_text("0 photos added; 8 already there")
    go(page, "Identify")


def check_the_first_log(page):
    declared = page.get_by_label("Declared species")
    declared.fill("Rosewood")
    choose(page, ("a.jpg", b"text"), wood("maple"), ("b.jpg", b""))
    expect(page.get_by_role("alert").filter(has_text="a.jpg")).to_contain_text("b.jpg")
    go(page, "Specimens")
    go(page, "Identify")
    expect(declared).to_have_value("Rosewood")
    tap(page, "Clear for next log")
    expect(declared).to_have_value("")
    choose(page, wood("oak"))
    expect(page.locator(".headline")).to_have_text("Oak")
    assert_fits_the_screen(page)
    tap(page, "Enlarge Your photo")
    expect(page.locator(".enlarged img")).to_have_js_property("naturalWidth", 256)
    assert_fits_the_screen(page)
    tap(page, "Close")
    declared.press_sequentially("quercus robur")
    lost = []  # the rig saves it, and its answer never arrives
    page.route("**/api/specimens", lambda route: (lost.append(route.fetch()), route.abort()), times=1)
    tap(page, "Save specimen")
    expect(page.get_by_role("dialog")).to_contain_text("agrees")
    for label, text in {"Log": "log 1", "Lot": "TRK-12", "Operator": "AB"}.items():
        page.get_by_role("dialog").get_by_label(label, exact=True).fill(text)
    assert_fits_the_screen(page)
    tap(page, "Save")
    expect(page.locator(".toast")).to_contain_text("does not answer")
    tap(page, "Save")
    expect(page.locator(".toast")).to_contain_text("Saved: log 1, in lot TRK-12")
    assert lost[0].ok


def correct_the_records(page):
    go(page, "Specimens")
    specimens = page.locator(".wood-row")
    for row, action, confirm in (2, "Correct", "Save the correction"), (0, "Void", "Void the record"):
        specimens.nth(row).tap()
        assert_fits_the_screen(page)
        tap(page, action)
        if action == "Correct":
            page.get_by_role("dialog").get_by_label("Log", exact=True).fill("log 1a")
        page.get_by_label("Reason").fill("misread the tag")
        tap(page, confirm)
        expect(page.get_by_role("dialog")).to_have_count(0)
    expect(specimens.locator(".badge")).to_have_text(["voided", "disagrees", "agrees"])
    assert_fits_the_screen(page)
    page.get_by_label("Outcome").select_option("disagrees")
    expect(specimens).to_have_count(1)
    page.get_by_label("Outcome").select_option("")
    page.get_by_label("From").fill("2020-01-01")
    page.get_by_label("Lot").select_option("TRK-12")


def print_the_load(page):
    with page.expect_popup() as opened:
        go(page, "Load report")
    for words in "Lot TRK-12", "Specimens: 2.", "declared: 1.", MARKUP, "log 1 → log 1a", "Voided, and not counted":
        expect(opened.value.locator("body")).to_contain_text(words)
    assert_fits_the_screen(opened.value)
    assert opened.value.pdf().count(b"/Subtype /Image") == 3


def test_a_station_has_all_three_screens_under_one_tab(open_shop, visit):
    page = visit(open_shop(boards(0)), "identify", "phone")
    enrol(page, "Oak", wood("oak"))
    tap(page, "Use the rig's camera")
    expect(page.locator(".headline")).to_have_text(re.compile("Unknown|No usable picture"))  # the empty belt
    save_as(page, Log="belt")
    assert_fits_the_screen(page)
    go(page, "Specimens")
    expect(page.locator(".wood-row .badge")).to_have_text("unknown")
    go(page, "Library")
    expect(page.locator(".wood-row")).to_contain_text("Oak1 photo")
