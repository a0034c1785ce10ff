"""Fills the templates of printable pages."""

from datetime import datetime, timezone
from typing import Any

from flawline.reports.presentation import AS_STORED, Presentation


def render(template: str, shown: Presentation = AS_STORED, **values: Any) -> str:
    import jinja2  # 3 MB, which a station needs only once someone prints

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("flawline.reports", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["local"] = lambda moment: f"{shown.time(moment):%Y-%m-%d %H:%M}"
    pages.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    pages.filters["number"] = lambda value, places=0: "–" if value is None else f"{value:,.{places}f}".replace(",", " ")
    return pages.get_template(template).render(made=shown.time(datetime.now(timezone.utc)), shown=shown, **values)
