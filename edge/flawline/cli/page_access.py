"""Where a command's page listens, and how people are told to reach it."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

if TYPE_CHECKING:
    from flawline.station.settings import RunSettings
    from flawline.station.web_settings import WebSettings

_EVERY_ADDRESS = "0.0.0.0"


def page_options(command: Callable[..., None]) -> Callable[..., None]:
    host_help = "The page's address; 0.0.0.0 is all. Where others could reach it, it asks for a code that is printed."
    command = click.option("--port", type=click.IntRange(0, 65535), help="The page's port; 0 is any free one.")(command)
    return click.option("--host", metavar="ADDRESS", help=host_help)(command)


class PageAccess:
    """The options of the command line go before the file's `web` section."""

    def __init__(
        self, host: str | None, port: int | None, is_off: bool = False, on_page: Callable[[str], object] | None = None
    ) -> None:
        from flawline.station.web_settings import new_code

        self.code, self.url = new_code(), ""
        self._options = {key: value for key, value in {"host": host or None, "port": port}.items() if value is not None}
        self._is_off, self._on_page = is_off, on_page
        self._unannounced: WebSettings | None = None

    def is_asked_for(self, settings: "RunSettings") -> bool:
        return bool(self._options or self._on_page) or "web" in settings.model_fields_set

    def web(self, in_file: "WebSettings") -> "WebSettings":
        from flawline.station.web_settings import is_loopback

        values = dict(in_file) | self._options | ({"enabled": False} if self._is_off else {})
        if not is_loopback(str(values["host"])):
            values["password"] = values["password"] or self.code
        return type(in_file).model_validate(values)

    def for_first_start(self) -> dict[str, Any]:
        """A new station may have no screen, so phones must reach it. The code stays its password."""
        return {"host": _EVERY_ADDRESS} | self._options | {"password": self.code}

    def note(self, web: "WebSettings", url: str) -> None:
        self._unannounced, self.url = web, url

    def announce(self) -> None:
        """Once for each server."""
        from flawline.web.server import network_addresses

        web, self._unannounced = self._unannounced, None
        if web is None:
            return
        url, parts = self.url, urlsplit(self.url)
        others = []
        if web.host == _EVERY_ADDRESS:
            others = [f"{parts.scheme}://{address}:{parts.port}/" for address in network_addresses()]
            url = url if web.names or web.certificate else f"{parts.scheme}://127.0.0.1:{parts.port}/"
        click.echo(f"The page is at {url}")
        if others:
            click.echo(f"From a phone on this network: {' or '.join(others)}")
        has_code = web.password is not None and web.password.get_secret_value() == self.code
        if has_code:
            click.echo(f"Sign in with the code {self.code}")
        if has_code and others and sys.stdout.isatty():
            import segno

            segno.make(f"{others[0]}#code={self.code}", micro=False).terminal(compact=True, border=2)
        if self._on_page:
            self._on_page(f"{url}#code={self.code}" if has_code else url)
