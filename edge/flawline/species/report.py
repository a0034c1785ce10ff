"""A specimen's report, as one page that needs no other file."""

import base64
import io
import re
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2
import PIL.Image

from flawline.reports.presentation import AS_STORED, Presentation
from flawline.species.records import Record
from flawline.species.specimens import Specimen

_PHOTO_SIDE_PX = 1024
_REFERENCE_SIDE_PX = 768
_BODY_START = re.compile(rb'<body>(<section id="amendments".*?</section>)?', re.DOTALL)


def render_report(specimen: Specimen, time: datetime, record_id: str | None = None) -> bytes:
    """HTML in UTF-8."""
    answer, shown = specimen.answer, list(specimen.answer.candidates)
    if (declared := answer.declared_candidate) and declared not in shown:
        shown.append(declared)
    sources = (embedded(photo, _PHOTO_SIDE_PX) for photo in specimen.photos)
    return render(
        "report.html",
        answer=answer,
        details=specimen.details,
        photos=zip(sources, (Path(name).name for name in specimen.photo_names), answer.faults, strict=True),
        candidates=[(each, embedded(each.photo_path.read_bytes(), _REFERENCE_SIDE_PX)) for each in shown],
        library=specimen.library,
        time=time,
        record_id=record_id,
    )


def with_amendments(report: bytes, record: Record) -> bytes:
    """The corrections go above the report, which stays as it was first saved."""
    if not record.amendments:
        return report
    section = render("amendments.html", now=record.fields, amendments=record.amendments)
    return _BODY_START.sub(lambda _: b"<body>" + section, report, count=1)


def render(template: str, shown: Presentation = AS_STORED, **values: Any) -> bytes:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("flawline.species", "."),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["minute"] = lambda moment: f"{shown.time(moment):%Y-%m-%d %H:%M}"
    pages.filters["local"] = lambda moment: f"{shown.time(moment):%Y-%m-%d %H:%M} {shown.zone_name(shown.time(moment))}"
    return pages.get_template(template).render(**values).encode(errors="replace")


def shrunk(jpeg: bytes, side_px: int) -> bytes:
    """To at most `side_px` on its short side. A large JPEG is decoded at a fraction of its size, which is quick."""
    with PIL.Image.open(io.BytesIO(jpeg)) as picture:
        zoom, file = side_px / min(picture.size), io.BytesIO()
        picture.thumbnail((round(picture.width * zoom), round(picture.height * zoom)), reducing_gap=1)
        picture.save(file, "JPEG", quality=85)
    return file.getvalue()


def embedded(jpeg: bytes, side_px: int) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(shrunk(jpeg, side_px)).decode()
