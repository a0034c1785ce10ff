"""A station with its page, for tests to use as an operator would."""

import httpx
import numpy as np

from flawline.cli.simulated import MATERIALS, simulated_station
from flawline.sim.feeds import Feed
from flawline.sim.materials import lumber
from flawline.sim.rig import HurriedClock, Rig
from flawline.station.web_settings import WebSettings
from flawline.web.app import serve_page


def boards(*defect_counts):
    random = np.random.default_rng(5)
    return [lumber.draw(random, 300, 100, count) for count in defect_counts]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def assert_fits_the_screen(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


class Shop:
    """The demo's station with its page up. Its belt moves only in `run`."""

    def __init__(self, stack, state, drawings, product=None, **web):
        feed = Feed(iter(drawings), drawings[0].mm_per_px, drawings[0].pixels.shape[1])
        self.rig = Rig(feed, [(0, 8000 * feed.mm_per_px)], HurriedClock())
        products = {"pine": MATERIALS["lumber"] | (product or {}), "ungraded": {"model": "lumber"}}
        self.station = stack.enter_context(simulated_station(self.rig, state, products, threads=1))
        self.records = []
        self.station.reporter.on_stored = self.records.append
        self.url = stack.enter_context(serve_page(self.station, WebSettings(port=0, **web)))
        self.api = stack.enter_context(
            httpx.Client(base_url=f"{self.url}api/", headers={"X-Flawline": "1"}, trust_env=False, timeout=60)
        )

    def run(self, count):
        """The records of the next pieces."""
        wanted = len(self.records) + count
        for _ in range(100 * count):
            if len(self.records) < wanted:
                self.station.step()
        assert len(self.records) == wanted, self.station.state()
        return self.records[-count:]
