"""Runs a station in the foreground. Its page outlives it: before the first start, and while it starts again."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from flawline.cli.page_access import PageAccess
from flawline.cli.signals import stopped_by_signals
from flawline.cli.wording import print_alarm, print_piece
from flawline.errors import FlawlineError
from flawline.files.settings import read_settings
from flawline.reports.presentation import Presentation
from flawline.station import watchdog
from flawline.station.editing.editor import Editor
from flawline.station.restore import Restore
from flawline.station.settings import RunSettings
from flawline.station.station import Station
from flawline.station.web_settings import WebSettings

if TYPE_CHECKING:
    from flawline.web.site import Site

_POLL_S = 0.5
_LONGEST_RESTART_S = 300


class Operation:
    def __init__(
        self, file: Path, schema: type[RunSettings], build: Callable[[RunSettings], Station], access: PageAccess
    ) -> None:
        self.editor = Editor(file, schema, self.restart)
        self.station: Station | None = None  # the latest
        self._build, self._access = build, access
        self._is_stopping = self._wants_restart = False
        self._feeds_watchdog_until_s = 0.0
        self._serving = ExitStack()
        self._served: tuple[WebSettings, Path, Site] | None = None
        self._restore = Restore(file.parent / "state")

    def restart(self) -> None:
        if served := self._served:
            served[2].show_pause("The station is stopping." if self._is_stopping else "The station is starting.")
        self._wants_restart = True
        if self.station:
            self.station.stop()

    def stop(self) -> None:
        self._is_stopping = True
        self.restart()

    def run_in_foreground(self) -> None:
        with stopped_by_signals(self.stop):
            self.run()

    def run(self) -> None:
        """Until `stop`, or until a recording ends that nobody watches."""
        with self._serving, self._watching():
            while not self._is_stopping:
                self._finish_restore()
                if self.editor.file.exists():
                    self._run_station()
                else:
                    self._guide()
                if not self._wants_restart:
                    break
            watchdog.notify_stopping()

    def _finish_restore(self) -> None:
        while not self._restore.finish() and not self._is_stopping:  # `flawline restore` may be doing it
            time.sleep(0.1)
        self._wants_restart = False
        if self._is_stopping:  # tested afterwards, so that a signal in between is not lost
            self._wants_restart = True

    def _run_station(self) -> None:
        settings = read_settings(self.editor.file, self.editor.schema)
        self._restore = Restore(settings.state)
        if self._restore.is_waiting:
            self._finish_restore()
            settings = read_settings(self.editor.file, self.editor.schema)
        with ExitStack() as stack:
            try:
                self.station = station = stack.enter_context(self._build(settings))
                site = self._serve(self._access.web(settings.web), settings.state)
            except FlawlineError as error:
                stack.close()
                self._handle_failed_start(error, settings)
                return
            self.editor.attach(station, settings)
            stack.callback(self.editor.detach)
            is_watched = stack.enter_context(self._showing(station, site)) if site else lambda: False
            station.reporter.on_stored = lambda piece: print_piece(piece, self._shown(station))
            station.on_alarm = lambda message, active: print_alarm(self._shown(station).sentence(message), active)
            click.echo(f"Station {station.name} inspects {station.product.name}. Ctrl-C stops it.")
            if station.jobs.choices.is_paused:
                click.echo("It was paused when it stopped, and still is. Resume it on the page or by command.")
            self._feeds_watchdog_until_s = 0
            stack.callback(self._extend_watchdog)
            if not self._wants_restart:
                station.run(lambda: site is not None and self._stays(settings, is_watched()))

    def _stays(self, settings: RunSettings, is_watched: bool) -> bool:
        """A script that plays a recording, and knows nothing of the page, still gets its exit."""
        stays = is_watched or sys.stdout.isatty() or self._access.is_asked_for(settings)
        if stays:
            click.echo("The recording has ended. The page stays up; Ctrl-C stops it.")
        return stays

    @contextmanager
    def _showing(self, station: Station, site: "Site") -> Iterator[Callable[[], bool]]:
        from flawline.web.app import Page

        with closing(Page(station, self.editor)) as page:
            site.show(page.routes)
            self._access.announce()
            yield lambda: page.status.was_asked

    def _handle_failed_start(self, error: FlawlineError, settings: RunSettings) -> None:
        """With someone at the page, a failed start is theirs to mend there."""
        if self.editor.take_back(error):
            click.echo(f"Error: {self.editor.notice}", err=True)
            self._wants_restart = True
            return
        if self._served is None:
            raise error
        from flawline.web.app import stopped_routes

        click.echo(f"Error: {error}", err=True)
        self._served[2].show(stopped_routes(self.editor, settings, str(error)))
        self._wait()

    def _guide(self) -> None:
        from flawline.web.first_start import FirstStart

        file, values = self.editor.file, self._access.for_first_start()
        site = self._serve(WebSettings.model_validate(values), file.absolute().parent / "state")
        assert site
        guide = FirstStart(file, values, self.restart)
        site.show(guide.routes())
        click.echo(f"There is no {file} yet. Set the station up on its page.")
        self._access.announce()
        try:
            self._wait()
        finally:
            guide.finish()

    def _wait(self) -> None:
        watchdog.notify_ready()
        while not self._wants_restart:
            self._extend_watchdog()
            time.sleep(0.1)

    def _extend_watchdog(self) -> None:
        """Not for ever, so that systemd still ends a start or a stop that hangs."""
        self._feeds_watchdog_until_s = time.monotonic() + _LONGEST_RESTART_S

    def _serve(self, web: WebSettings, state: Path) -> "Site | None":
        """The same server goes on while its settings are the same. A port that was chosen freely is kept too."""
        if self._served and self._served[:2] == (web, state):
            return self._served[2]
        port = urlsplit(self._served[2].url).port if self._served and self._served[0].port == web.port else web.port
        self._serving.close()
        self._served = None
        if not web.enabled:
            return None
        from flawline.web.server import serve_site

        site = self._serving.enter_context(serve_site(web.model_copy(update={"port": port}), state))
        self._served = web, state, site
        self._access.note(web, site.url)
        return site

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Restarts when `flawline restore` asks. Between two stations it also feeds systemd's watchdog."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_POLL_S):
                if self._restore.is_waiting:
                    self.restart()
                if time.monotonic() < self._feeds_watchdog_until_s:
                    watchdog.notify_alive()

        threading.Thread(target=watch, name="operation", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    @staticmethod
    def _shown(station: Station) -> Presentation:
        return Presentation(units=station.jobs.settings.units)
