"""Keeps specimens in a state folder: photos, a report, and messages that wait for the broker."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from flawline.clock import Clock
from flawline.errors import SettingsError
from flawline.files.durable import write_durably
from flawline.reporting.messages import Identification
from flawline.reporting.stamps import Stamper
from flawline.species.catalogue import Catalogue
from flawline.species.declarations import judge_again
from flawline.species.records import Record, add_record, amend_record
from flawline.species.report import render_report, with_amendments
from flawline.species.specimens import Specimen, stored_text
from flawline.store.database import FILE_NAME, Database

FOLDER = "specimens"
REPORT_NAME = "report.html"


class Logbook:
    def __init__(self, database: Database, stamper: Stamper) -> None:
        self.database, self._stamper = database, stamper
        self.state = database.path.parent

    def save(self, specimen: Specimen, record_id: str | None = None) -> Record:
        """The photos and the report are on the disk before the message that names them."""
        record_id = record_id or uuid.uuid4().hex
        folder = Path(FOLDER) / record_id[:12]
        photos = [folder / f"photo{number}.jpg" for number in range(1, len(specimen.photos) + 1)]
        for path, content in zip(photos, specimen.photos, strict=True):
            write_durably(self.state / path, content)
        write_durably(self.state / folder / REPORT_NAME, render_report(specimen, self._stamper.clock.utc(), record_id))
        details = {
            "specimen" if name == "name" else name: stored_text(name, text)
            for name, text in vars(specimen.details).items()
        }
        origin = {
            "photos": list(map(str, photos)),
            "library": specimen.library.name,
            "library_hash": specimen.library.digest,
        }
        found = Identification.model_validate(specimen.answer.as_json() | details | origin)
        return add_record(self.database, self._stamper, found, record_id)

    def amend(
        self,
        record_id: str,
        texts: Mapping[str, str | None],
        voided: bool | None,
        by: str | None,
        reason: str,
        catalogue: Catalogue | None = None,
    ) -> Record:
        """`texts` are new values of `records.CORRECTABLE`. What the wood looked like cannot be corrected.

        Another declared species is judged by the stored likenesses, and `catalogue` tells its other names.
        """
        if not (why := stored_text("reason", reason)):
            raise SettingsError("A correction needs a reason, which is kept with it. Give one.")
        stored = {name: stored_text(name, text) for name, text in texts.items()}

        def changes(record: Record) -> dict[str, Any]:
            changed: dict[str, Any] = stored | ({} if voided is None else {"voided": voided})
            if (declared := stored.get("declared", record.fields["declared"])) != record.fields["declared"]:
                judged = judge_again(record.fields, declared, catalogue) if declared else (None, None)
                changed["declaration"], changed["declaration_reason"] = judged
            return changed

        record = amend_record(self.database, self._stamper, record_id, changes, stored_text("operator", by), why)
        if report := self.report(record):
            write_durably(self.path_of(record, REPORT_NAME), report)
        return record

    def report(self, record: Record) -> bytes | None:
        """With every correction, even one that a power cut kept out of the file."""
        path = self.path_of(record, REPORT_NAME)
        return with_amendments(path.read_bytes(), record) if path.is_file() else None

    def path_of(self, record: Record, name: str) -> Path:
        return specimen_file(self.state, record, name)


@contextmanager
def open_logbook(state: Path, station: str) -> Iterator[Logbook]:
    """Whether or not a station or a rig runs on the state folder."""
    with closing(Database(state / FILE_NAME)) as database:
        database.prepare()
        yield Logbook(database, Stamper(station, Clock()))


def specimen_file(state: Path, record: Record, name: str) -> Path:
    return state / FOLDER / (record.folder or record.id) / name
