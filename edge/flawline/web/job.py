"""The operator's orders: lot, product, pause and trigger."""

from starlette.routing import Route

from flawline.reporting.messages import Name
from flawline.station.station import Station
from flawline.web.endpoints import Form, post


class _Lot(Form):
    name: Name
    supplier: Name | None = None


class _Product(Form):
    name: str


def job_routes(station: Station) -> list[Route]:
    def start_lot(form: _Lot) -> None:
        station.jobs.start_lot(form.name, form.supplier)

    def switch_product(form: _Product) -> None:
        station.jobs.switch_product(form.name)

    return [
        post("/lot", start_lot),
        post("/product", switch_product),
        post("/pause", station.pause),
        post("/resume", station.resume),
        post("/trigger", station.trigger),
    ]
