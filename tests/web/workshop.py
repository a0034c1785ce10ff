"""`flawline run` on a thread, with a real station file and a simulated camera in place of the USB one."""

import math
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import httpx

from flawline.calibration.profile import save_profile
from flawline.cli.operate import Operation
from flawline.cli.page_access import PageAccess
from flawline.errors import DeviceError
from flawline.hardware.devices import Devices
from flawline.sim.feeds import Feed
from flawline.sim.profile import ideal_profile
from flawline.sim.rig import HurriedClock, Rig
from flawline.station.settings import StationSettings
from flawline.station.station import Station

SPEED_MM_S = 1440
STATION = f"""\
# The saw in the long shed.
station: saw-1
threads: 1
camera: {{kind: usb}}   # the one with the blue cable
belt: {{travel: speed, speed_mm_s: {SPEED_MM_S}}}

products:
  pine:
    profile: profiles/pine
    model: lumber
    rules: softwood   # until we have our own
"""


def eventually(ask):
    deadline_s = time.monotonic() + 60
    while not (found := ask()):
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    return found


class _Camera:
    """Its belt stands while no piece is wanted, so an idle test costs nothing."""

    def __init__(self, camera, is_wanted, live=False):
        self._is_wanted, self.live, self._read = is_wanted, live, camera.read
        self.open, self.apply, self.close, self.show = camera.open, camera.apply, camera.close, camera.show

    def read(self, timeout_s):
        return self._read(timeout_s) if self._is_wanted(timeout_s) else time.sleep(min(timeout_s, 0.02))


class Workshop:
    """Without `text` there is no station file, and the guide opens."""

    def __init__(self, stack, folder, drawings, text=STATION):
        feed = Feed(iter(drawings), drawings[0].mm_per_px, drawings[0].pixels.shape[1])
        self.rig, self.file = Rig(feed, [(0, SPEED_MM_S)], HurriedClock()), folder / "station.yaml"
        self._wanted, self._failure = 0, None
        if text:
            profile = ideal_profile(self.rig.optics, self.rig.belt)
            profile = replace(profile, record=profile.record.model_copy(update={"lamps": {}}))
            save_profile(profile, folder / "profiles/pine")
            self.file.write_text(text)
        self.access = PageAccess("127.0.0.1", 0)
        self.operation = Operation(self.file, StationSettings, self._build, self.access)
        thread = threading.Thread(target=self._operate)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self.operation.stop)
        self.url = eventually(lambda: self._failure or self.access.url)
        assert not self._failure
        options = {"headers": {"X-Flawline": "1"}, "trust_env": False, "timeout": 60}
        self.api = stack.enter_context(httpx.Client(base_url=f"{self.url}api/", **options))
        self.wait_until_up()

    @property
    def station(self):
        return self.operation.station

    def camera_for_the_guide(self, settings):
        return _Camera(self.rig.camera, bool, live=True)

    def wait_until_up(self):
        eventually(lambda: self._failure or self.api.get("status").status_code != 503)
        assert not self._failure

    def run(self, count):
        """The records of the next pieces."""
        store, self._wanted = self.station.reporter.store, self._judged() + count
        eventually(lambda: self._judged() >= self._wanted)
        judged = reversed(self.station.verdicts.newest_first[:count])
        return [eventually(lambda each=each: store.piece(each.id)).record for each in judged]

    def run_to_the_end(self):
        self._wanted = math.inf

    def _judged(self):
        return len(self.station.verdicts.newest_first)

    def _operate(self):
        try:
            self.operation.run()
        except BaseException as error:
            self._failure = error
            raise

    def _build(self, settings):
        if settings.trigger:
            raise DeviceError(f"Pin {settings.trigger.pin} is in use.")
        # Calibration waits long for a picture, and the station briefly.
        camera = _Camera(self.rig.camera, lambda timeout_s: timeout_s > 1 or self._judged() < self._wanted)
        self._wanted = 0
        # Only frames move the belt's time, or a pause would run all the boards by.
        clock = SimpleNamespace(now_s=self.rig.clock.now_s, utc=self.rig.clock.utc, sleep=time.sleep)
        station = Station(settings, Devices(camera, gate=self.rig.gate), clock, settings.gate)
        if self.station is None:
            self.rig.start_belt()
        return station
