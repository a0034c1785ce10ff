import json
import shutil
import zipfile

import cv2
import httpx
import numpy as np
import PIL.Image
import pytest

from flawline.species.field_rig import FieldRig
from flawline.species.library import Library
from flawline_tools.evaluation.species import evaluate_library
from tests.mqtt.brokers import mosquitto  # noqa: F401
from tests.species.woods import ENROLLED, flawline, photo, running, save


@pytest.fixture
def oak(tmp_path):
    return save(tmp_path / "photos/oak.png", photo("drawn oak"))


def answers(library, *arguments, status=0):
    result = flawline("identify", "-m", library.folder, "--json", *arguments)
    assert result.exit_code == status, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_enrol_list_and_remove(tmp_path):
    for name in ENROLLED[:2]:
        save(tmp_path / "woods" / name / "batch" / "1.png", photo(name))
    (tmp_path / "woods/drawn oak/torn.jpg").write_bytes(b"no picture")
    library = tmp_path / "woods/library"
    result = flawline("enrol", "-m", library, tmp_path / "woods")
    assert result.exit_code == 1 and "torn.jpg" in result.stderr and "2 photos of 2 species" in result.stdout
    assert "2 already there" in flawline("enrol", "-m", library, tmp_path / "woods").stdout
    listing = flawline("enrol", "-m", library, "--remove", "drawn oak", "--list").stdout
    assert "batch/1.png" in listing and "1 photo of 1 species" in listing


def test_loose_photos_need_a_species(oak, tmp_path):
    result = flawline("enrol", "-m", tmp_path / "library", oak.parent)
    assert result.exit_code == 2 and "--species" in result.stderr and not (tmp_path / "library").exists()
    assert flawline("enrol", "-m", tmp_path / "library", "--species", "oak", oak).exit_code == 0


def test_each_photo_gets_a_line_even_a_poor_or_broken_one(library, oak):
    save(oak.with_name("dark.png"), photo("drawn oak") // 20)
    dark, good = answers(library, oak.parent)
    assert (good["image"], good["species"], good["candidates"][0]["species"]) == (str(oak), "drawn oak", "drawn oak")
    assert dark["species"] is None and "dark" in dark["reason"] and len(dark["candidates"]) == 3
    assert [line["species"] for line in answers(library, "missing.jpg", oak, status=1)] == [None, "drawn oak"]


def test_a_phone_picture(library, tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    large = cv2.resize(photo("drawn oak")[..., ::-1], (400, 400))
    PIL.Image.fromarray(large).save(tmp_path / "IMG_1.HEIC", exif=exif, enc_params={"preset": "ultrafast"})
    assert answers(library, tmp_path / "IMG_1.HEIC")[0]["species"] == "drawn oak"


def test_a_specimen_waits_for_the_broker_and_its_report_stands_alone(library, oak, tmp_path, mosquitto):  # noqa: F811
    keeping = ("--state", tmp_path / "state", "--station", "field-1", "--broker", mosquitto.url)
    details = ("--specimen", "log 7", "--lot", "L-1", "--operator", "Añó", "--note", "<script>x</script>")
    assert flawline("identify", "-m", library.folder, "--broker", mosquitto.url, oak).exit_code == 2
    mosquitto.kill()
    (line,) = answers(library, *keeping, *details, "--declared", "drawn maple", oak, oak)
    assert (line["declaration"], len(line["photos"])) == ("disagrees", 2)
    (report,) = (tmp_path / "state").glob("specimens/*/report.html")
    page = report.read_text("utf-8")
    assert all(text in page for text in ("Screening, not proof", "Añó", "L-1", "&lt;script&gt;", line["id"]))
    assert page.count("src=") == page.count('src="data:image/jpeg') >= 5
    mosquitto.start()
    listener = mosquitto.listen()
    answers(library, *keeping, oak)
    message = listener.wait_for("identification")[0]
    expected = {"id": line["id"], "lot": "L-1", "operator": "Añó", "declaration": "disagrees", "specimen": "log 7"}
    assert expected.items() <= message.items()
    assert all((tmp_path / "state" / name).is_file() for name in message["photos"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--lot", "1"), "would not be kept"),
        (("--report", "photo.jpg"), ".html"),
        (("--report", "r.html", "other.png"), "--specimen"),
        (("--state", "s", "--station", "a/#"), "--station"),
        (("--state", "s", "--note", "x" * 2001), "limit"),
        (("--method", "texture", "--declared", "oak"), "cannot judge"),
    ],
)
def test_wrong_usage_is_refused_before_any_work(library, oak, options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = flawline("identify", "-m", library.folder, *options, oak)
    assert result.exit_code == 2 and words in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]


def test_enrol_and_identify_from_the_camera(oak, tmp_path):
    (tmp_path / "lens").mkdir()
    (tmp_path / "lens/profile.yaml").write_text("size_px: [256, 256]\nmm_per_px: 0.02\n")
    rig = tmp_path / "rig.yaml"
    rig.write_text(
        "camera: {kind: folder, path: photos, watch: false}\nproducts: {wood: {profile: lens, model: library}}\n"
    )
    library = tmp_path / "library"
    assert "Added 1 photo" in flawline("enrol", "-m", library, "--camera", rig, "--shots", 1, "--species", "oak").output
    save(oak, np.rot90(photo("drawn oak")))
    assert flawline("identify", "-m", library, "--camera", rig).stdout.startswith("camera 1: oak")
    checked = flawline("check", rig)
    assert checked.exit_code == 0 and "A library of 1 species" in checked.stdout


def test_the_papers_method_can_be_asked(library):
    known = library.photos[3]
    assert answers(library, "--method", "texture", library.path_of(known))[0]["species"] == known.species


def test_evaluate_leaves_each_photo_out(tmp_path):
    """A photo under the wrong species would be found if it could find itself."""
    woods = {"oak/1": "drawn oak", "oak/2": "drawn oak", "oak/3": "drawn maple", "maple/1": "drawn maple"}
    for seed, (name, wood) in enumerate(woods.items()):
        save(tmp_path / f"woods/{name}.png", photo(wood, seed))
    flawline("enrol", "-m", tmp_path / "library", tmp_path / "woods")
    flawline("enrol", "-m", tmp_path / "library", "--rename", "oak", "Quercus", "--also", "Quercus", "oak")
    (tmp_path / "woods/oak/empty.jpg").touch()
    figures = evaluate_library(tmp_path / "library", tmp_path / "woods")
    assert ["empty.jpg" in problem for problem in figures["unreadable"]] == [True]
    assert (figures["queries"], figures["top1"], figures["top3"]) == (3, pytest.approx(2 / 3, abs=1e-3), 1)
    assert [row["resubstitution"] for row in figures["texture_retrieval"]] == [1] * 9


def test_the_demo_shows_each_kind_of_answer(tmp_path, mosquitto):  # noqa: F811
    output = flawline(
        "demo", "--material", "species", "--no-web", "--state", tmp_path, "--broker", mosquitto.url
    ).output
    assert all(words in output for words in (": agrees", ": disagrees", "log-3: unknown", "blurred", "Sent 4"))


def test_the_report_shows_the_declared_species_however_far_behind(library, oak, tmp_path):
    closest = [each["species"] for each in answers(library, oak)[0]["candidates"]]
    for declared, pictures in [(next(name for name in ENROLLED if name not in closest), 5), (closest[1], 4)]:
        answers(library, "--declared", declared.upper(), "--report", tmp_path / "r.html", oak)
        page = (tmp_path / "r.html").read_text("utf-8")
        assert page.count("<img") == pictures and page.count(", declared<") == 1
        assert f"Reference photo of {declared}" in page and "(oak.png)" in page


def test_the_videos_in_a_phones_folder_are_passed_over(library, oak):
    oak.with_suffix(".MOV").write_bytes(b"a live photo's film")
    assert [line["species"] for line in answers(library, oak.parent)] == ["drawn oak"]
    assert answers(library, oak.with_suffix(".MOV"), status=1)[0]["error"]


def test_a_rig_keeps_the_name_that_it_was_given(library, oak, tmp_path):
    answers(library, "--state", tmp_path / "field", "--station", "rig-1", oak)
    answers(library, "--state", tmp_path / "field", oak)
    assert flawline("export", tmp_path / "field", "--rows", "identifications").stdout.count("\nrig-1,") == 2


def test_a_slip_in_a_name_shows(own_library, oak, tmp_path):
    slip = flawline("enrol", "-m", own_library.folder, "--species", "drawn rosewod", oak)
    assert "New species: drawn rosewod." in slip.stdout and "almost like drawn rosewood" in slip.stderr
    assert "new library" not in slip.stdout
    assert (
        "nearest name is drawn maple" in flawline("enrol", "-m", own_library.folder, "--remove", "drawn mapel").stderr
    )
    assert "Made a new library" in flawline("enrol", "-m", tmp_path / "cpoy", "--species", "oak", oak).stdout


@pytest.mark.parametrize("how", ["station file", "demo"])
def test_a_rigs_station_file_and_the_demo_serve_the_page_with_a_camera(how, own_library, oak, tmp_path):
    (tmp_path / "lens").mkdir()
    (tmp_path / "lens/profile.yaml").write_text("size_px: [256, 256]\nmm_per_px: 0.02\n")
    (tmp_path / "rig.yaml").write_text(
        "camera: {kind: folder, path: photos, watch: false}\nproducts: {wood: {profile: lens, model: copy}}\n"
    )
    with running(*(("demo", "--material", "species") if how == "demo" else ("run", tmp_path / "rig.yaml"))) as rig:
        options = {"headers": {"X-Flawline": "1"}, "trust_env": False, "timeout": 60}
        held = httpx.post(f"{rig.url}api/identify/photos/take", **options).json()
        answer = httpx.post(f"{rig.url}api/identify/answer", json={"photos": [held]}, **options).json()
    assert answer["species"] == "drawn oak"


@pytest.mark.parametrize("used_by", ["rig", "identify"])
def test_a_backup_of_the_state_folder_holds_the_library_that_was_used(used_by, own_library, tmp_path):
    state, archive, photos = tmp_path / "field", tmp_path / "all.zip", own_library.photos
    if used_by == "rig":
        FieldRig(own_library.folder, state, "rig-1", None).close()
    else:
        flawline("identify", "-m", own_library.folder, "--state", state, own_library.path_of(photos[0]))
    assert flawline("backup", "--state", state, "-o", archive).exit_code == 0
    shutil.rmtree(own_library.folder)
    assert flawline("restore", archive, "--state", state).exit_code == 0
    assert [each.photo for each in Library(state / "library").references()] == list(photos)

    FieldRig(state / "library", state, "rig-1", None).close()
    assert flawline("backup", "--state", state, "-o", archive).exit_code == 0
    assert sum(name.endswith("library.json") for name in zipfile.ZipFile(archive).namelist()) == 1
