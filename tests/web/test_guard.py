import socket
from contextlib import ExitStack

import httpx
import PIL.Image
import pytest
from pydantic import ValidationError

from flawline.cli.page_access import PageAccess
from flawline.errors import DeviceError, SettingsError
from flawline.station.web_settings import WebSettings
from flawline.web.app import serve_page
from flawline.web.sign_in import TRIES_PER_MINUTE
from flawline.web.species import identify
from tests.web.shop import Shop, boards

PASSWORD = "dovetail joint"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with ExitStack() as stack:
        yield Shop(stack, tmp_path_factory.mktemp("state"), boards(0))


def client(url, **options):
    return httpx.Client(base_url=f"{url}api/", headers={"X-Flawline": "1"}, trust_env=False, **options)


def test_it_listens_on_loopback_unless_it_has_a_password(shop):
    assert shop.url.startswith("http://127.0.0.1:")
    for settings in ({"host": "0.0.0.0"}, {"host": "::"}, {"host": "saw.local"}, {"names": ["saw.example"]}):
        with pytest.raises(ValidationError, match="needs a password"):
            WebSettings(**settings)
        assert WebSettings(**settings, password=PASSWORD).enabled


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "["},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_other_sites_can_neither_read_nor_order(shop, headers):
    assert shop.api.get("status", headers=headers).status_code == 403
    assert shop.api.post("pause", headers=headers).status_code == 403
    assert shop.station.state().state != "paused"


def test_an_order_needs_the_header_that_a_foreign_form_cannot_send(shop):
    assert httpx.post(f"{shop.url}api/pause", trust_env=False).status_code == 403
    assert shop.api.get("pause").status_code in (404, 405)
    assert shop.station.state().state != "paused"
    assert "frame-ancestors 'none'" in shop.api.get(shop.url).headers["content-security-policy"]


def test_a_sign_in_outlasts_a_restart_but_not_a_new_password(shop):
    with serve_page(shop.station, WebSettings(port=0, password=PASSWORD)) as url, client(url) as api:
        assert [api.get(path).status_code for path in ("status", "history/export.csv")] == [401, 401]
        assert api.post("sign-in", json={"password": "a guess"}).status_code == 403
        assert "HttpOnly" in api.post("sign-in", json={"password": PASSWORD}).headers["set-cookie"]
        assert api.get("status", headers={"Host": "rebound.example"}).status_code == 403
        cookies = dict(api.cookies)
    forged = {name: "9" + value for name, value in cookies.items()}
    for password, sent, status in ((PASSWORD, cookies, 200), (PASSWORD, forged, 401), ("a new one", cookies, 401)):
        with serve_page(shop.station, WebSettings(port=0, password=password)) as url, client(url, cookies=sent) as api:
            assert api.get("status").status_code == status


def test_guessing_is_slowed(shop):
    with serve_page(shop.station, WebSettings(port=0, password=PASSWORD)) as url, client(url) as api:
        for _ in range(TRIES_PER_MINUTE):
            assert api.post("sign-in", json={"password": "a guess"}).status_code == 403
        assert api.post("sign-in", json={"password": PASSWORD}).status_code == 429


def test_uploads_and_forms_have_limits(shop, monkeypatch, tmp_path):
    PIL.Image.new("1", (9000, 8000)).save(tmp_path / "huge.png")
    assert "70 megapixels" in shop.api.post("identify/photos", content=(tmp_path / "huge.png").read_bytes()).text
    assert "a.jpg: not a picture" in shop.api.post("identify/photos?name=a.jpg", content=b"text").text
    assert "limit of 64 kB" in shop.api.post("lot", json={"name": "x" * 70_000}).text
    monkeypatch.setattr(identify, "MAX_PHOTO_MEGABYTES", 1)
    for content in (bytes(1_000_001), iter([bytes(600_000)] * 2)):
        assert "limit of 1 MB" in shop.api.post("identify/photos", content=content).text


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("lot", b"{", "Invalid JSON"),
        ("lot", b'{"name": " "}', "one line of text"),
        ("lot", b"[" * 5000, "Invalid JSON"),
        ("product", b'{"name": "pin"}', "Did you mean pine?"),
        ("teach/use", b'{"model": "../elsewhere"}', "no model"),
        ("teach/use", b'{"sensitivity": NaN}', "Sensitivity"),
        ("teach/training", b'{"name": "oak", "piece_ids": ["a"]}', "10 good pieces"),
        ("teach/replay", b"{}", "Run some pieces first"),
        ("teach/roll-back", b"", "no earlier model"),
        ("set-up/measure", b"{}", "No calibration"),
        ("pieces/none/annotations", b'{"kind": "miss"}', "no longer stored"),
        ("identify/answer", b'{"photos": []}', "Photos"),
        ("history?since=yesterday", None, "Since"),
        ("history?until=0001-01-01T00:00:00%2B14:00", None, "Until"),
        ("pieces/none/overview.jpg", None, "no longer stored"),
        ("specimens/none/report.html", None, "not on the station"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_wrong_requests_get_a_plain_refusal(shop, path, body, message):
    response = shop.api.get(path) if body is None else shop.api.post(path, content=body)
    assert response.status_code in (400, 404)
    assert message in response.json()["error"]


def test_a_port_in_use_and_a_missing_certificate_are_explained(shop, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = WebSettings(port=taken.getsockname()[1])
        with pytest.raises(DeviceError, match="Choose another host or port"), serve_page(shop.station, settings):
            pass
    settings = WebSettings(port=0, certificate=tmp_path / "none.pem", key=tmp_path / "none.key")
    with pytest.raises(SettingsError, match="PEM"), serve_page(shop.station, settings):
        pass


def test_a_page_that_options_or_the_guide_open_to_the_network_has_a_code():
    guide, demo = PageAccess(None, None), PageAccess("0.0.0.0", 8123)
    assert guide.for_first_start() == {"host": "0.0.0.0", "password": guide.code}
    web = demo.web(WebSettings())
    assert (web.port, web.password.get_secret_value()) == (8123, demo.code)
    assert demo.code != guide.code
    assert guide.web(WebSettings()) == WebSettings()
