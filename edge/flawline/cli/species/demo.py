"""`flawline demo --material species`: a field inspector's day, on drawn woods."""

import itertools
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import click
import cv2
import numpy as np

from flawline.cli.page_access import PageAccess
from flawline.cli.species.output import SpecimenKeeper, as_text
from flawline.mqtt.embedded_broker import embedded_broker
from flawline.mqtt.settings import MqttSettings
from flawline.sim.materials.species import WOODS, draw_end_grain, under_warm_dim_lamp
from flawline.species.library import Library
from flawline.species.specimens import SpecimenDetails
from flawline.station.web_settings import WebSettings
from flawline.types import Image

_NEVER_ENROLLED = "drawn eucalypt"
_PHOTOS_PER_SPECIES = 3


def run_species_demo(state: Path, station: str, mqtt: MqttSettings | None, access: PageAccess | None) -> None:
    """With `access` it goes on to serve the page."""
    random = np.random.default_rng(0)
    library = Library(state / "drawn-woods", create=True)
    library.enrol(
        (name, f"drawing {number}", draw_end_grain(random, wood))
        for name, wood in WOODS.items()
        if name != _NEVER_ENROLLED
        for number in range(_PHOTOS_PER_SPECIES)
    )
    click.echo(
        f"Enrolled {len(library.photos)} photos of {library.edition.species_count} drawn woods in {library.folder}."
    )
    with nullcontext(mqtt.url) if mqtt else embedded_broker() as url:
        mqtt = mqtt or MqttSettings(url=url, protocol="3.1.1")
        keeper = SpecimenKeeper(library, state, station, mqtt)
        for number, (story, pictures, declared) in enumerate(_cases(random), 1):
            details, answer = SpecimenDetails(f"log-{number}", "demo", note=story), library.identify(pictures, declared)
            names = [f"photo {index + 1}" for index in range(len(pictures))]
            kept = keeper.keep(list(zip(names, pictures, strict=True)), answer, details)
            click.echo(f"\n{story}\n{as_text(names, answer, details, kept)}")
        click.echo(f"\nPublishing to flawline/{station}/identification at {url}")
        keeper.send()
        click.echo("With --state DIR the library and the reports are kept. For real woods, start with `flawline rig`.")
        if access:
            from flawline.cli.species.serving import serve_rig

            click.echo("On the page, the rig's camera shows each drawn wood in turn.")
            woods = itertools.cycle(WOODS.values())
            serve_rig(
                library.folder, state, station, mqtt, WebSettings(), access, lambda: draw_end_grain(random, next(woods))
            )


def _cases(random: np.random.Generator) -> Iterator[tuple[str, list[Image], str | None]]:
    def photo(name: str) -> Image:
        return draw_end_grain(random, WOODS[name])

    yield "Oak, turned and under a warmer, dimmer lamp.", [under_warm_dim_lamp(photo("drawn oak"))], "drawn oak"
    yield (
        "Two photos of rosewood that is declared as meranti.",
        [photo("drawn rosewood") for _ in range(2)],
        "drawn meranti",
    )
    yield "A wood that was never enrolled.", [photo(_NEVER_ENROLLED)], None
    yield "Mahogany, out of focus.", [cv2.GaussianBlur(photo("drawn mahogany"), (0, 0), 4)], None
