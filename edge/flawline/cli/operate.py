"""Runs a station in the foreground: its page, a line for each piece, and a clean end on a signal."""

import signal
from collections.abc import Callable
from contextlib import ExitStack

import click

from flawline.cli.wording import verdict_word
from flawline.reporting.messages import PieceMessage
from flawline.station import watchdog
from flawline.station.station import Station
from flawline.station.web_settings import WebSettings


def operate(station: Station, web: WebSettings, on_page: Callable[[str], object] = lambda url: None) -> None:
    with station, ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: station.stop()))
        station.reporter.on_stored = _print_piece
        station.on_alarm = _print_alarm
        if web.enabled:
            from flawline.web.server import serve_page

            url = stack.enter_context(serve_page(station, web))
            click.echo(f"The page is at {url}")
            on_page(url)
        click.echo(f"Station {station.name} inspects {station.product.name}. Ctrl-C stops it.")
        station.run()
        watchdog.notify_stopping()


def _print_piece(piece: PieceMessage) -> None:
    size = f"{piece.length_mm:7.1f} x {piece.width_mm:5.1f} mm"
    grade = f"grade {piece.grade}  " if piece.grade else ""
    defects = f"{piece.defect_count:>3} defect{' ' if piece.defect_count == 1 else 's'}"
    reason = piece.reason or ""
    file = f"{piece.file}  " if piece.file and piece.file not in reason else ""
    click.echo(f"{piece.seq:>5}  {verdict_word(piece.verdict)} {size}  {defects}  {file}{grade}{reason}")


def _print_alarm(message: str, active: bool) -> None:
    click.echo(f"{'Alarm' if active else 'Cleared'}: {message}", err=True)
