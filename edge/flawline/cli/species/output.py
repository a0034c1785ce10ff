"""Where the answer for a specimen goes: the terminal, a report, the store and the broker."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from flawline.clock import Clock
from flawline.errors import InputError, SettingsError
from flawline.files.durable import write_durably
from flawline.mqtt.settings import MqttSettings, station_from_option
from flawline.reporting.identity import default_station_id
from flawline.species.answers import Answer
from flawline.species.last_library import note_library
from flawline.species.library import Library
from flawline.species.names import printable
from flawline.species.specimens import Specimen, SpecimenDetails, evidence_copy
from flawline.types import Image

_COLOURS = {"agrees": "green", "disagrees": "red", "cannot tell": "yellow"}

Photos = Sequence[tuple[str, Image]]


class SpecimenKeeper:
    def __init__(
        self,
        library: Library,
        state: Path | None,
        station: str | None,
        mqtt: MqttSettings | None,
        report: Path | None = None,
    ) -> None:
        if mqtt and not state:
            raise SettingsError("--broker needs --state DIR, where answers wait while there is no network.")
        if report and report.suffix.lower() not in (".html", ".htm"):
            raise SettingsError(f"--report {report}: the report is a web page. Give a name that ends in .html.")
        self._edition, self._library_folder = library.edition, library.folder
        self._state, self._mqtt, self._report = state, mqtt, report
        self._station = station_from_option(station or default_station_id()) if state else ""

    def keep(self, photos: Photos, answer: Answer, details: SpecimenDetails) -> dict[str, str]:
        """Returns the record's `id` and the `report`'s path, as far as there are any."""
        if not (self._state or self._report):
            return {}
        from flawline.species.logbook import REPORT_NAME, open_logbook
        from flawline.species.report import render_report

        names, pictures = zip(*photos, strict=True)
        specimen = Specimen(list(map(evidence_copy, pictures)), names, answer, self._edition, details)
        kept, time = {}, Clock().utc()
        if self._state:
            with open_logbook(self._state, self._station) as logbook:
                record = logbook.save(specimen)
            note_library(self._state, self._library_folder)
            kept, time = {"id": record.id, "report": str(logbook.path_of(record, REPORT_NAME))}, record.time
        if self._report:
            write_durably(self._report, render_report(specimen, time, kept.get("id")))
            kept["report"] = str(self._report)
        return kept

    def send(self) -> None:
        """To be out of reach of the broker is usual in the field, and no failure."""
        if not (self._state and self._mqtt and self._state.is_dir()):
            return
        from flawline.species.delivery import send_identifications

        delivery = send_identifications(self._state, self._station, self._mqtt)
        click.echo(f"Sent {delivery.delivered}; {delivery.waiting} waiting. {delivery.problem or ''}".strip(), err=True)


def as_json_line(names: Sequence[str], answer: Answer, details: SpecimenDetails, kept: Mapping[str, str]) -> str:
    line = {"image": names[0]} | answer.as_json() | dict(kept)
    if details.name is not None or len(names) > 1:
        photos = [{"image": name, "reason": fault} for name, fault in zip(names, answer.faults, strict=True)]
        line |= {"specimen": details.name, "photos": photos}
    return json.dumps(line)


def as_text(names: Sequence[str], answer: Answer, details: SpecimenDetails, kept: Mapping[str, str]) -> str:
    verdict = click.style(
        printable(answer.species or str(answer.reason)), bold=True, fg=None if answer.species else "yellow"
    )
    lines = [f"{printable(details.name or names[0])}: {verdict}"]
    if len(names) > 1:
        lines += [
            f"  left out {printable(name)}: {fault}" for name, fault in zip(names, answer.faults, strict=True) if fault
        ]
    width = max(len(each.species) for each in answer.candidates)
    lines += [
        f"  {each.score:.2f}  {printable(each.species):<{width}}  {printable(str(each.photo_path))}"
        for each in answer.candidates
    ]
    if answer.declaration:
        word = click.style(answer.declaration, fg=_COLOURS[answer.declaration], bold=True)
        lines.append(f"  declared {answer.declared}: {word} ({answer.declaration_reason})")
    if "report" in kept:
        lines.append(f"  report: {printable(kept['report'])}")
    return "\n".join(lines)


def tell_failure(name: str, error: InputError, as_json: bool) -> None:
    click.echo(f"Error: {printable(str(error))}", err=True)
    if as_json:
        click.echo(
            json.dumps({"image": name, "species": None, "candidates": [], "reason": str(error), "error": str(error)})
        )
