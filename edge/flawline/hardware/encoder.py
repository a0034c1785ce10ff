"""A belt encoder on one or two lines, counted from the kernel's time-stamped edges."""

import bisect
import threading
import time

import gpiod
from gpiod.line import Direction, Edge, Value

from flawline.errors import DeviceError
from flawline.hardware.lines import BIASES, request_lines, waiting_edges
from flawline.hardware.settings import EncoderSettings

_HISTORY_S = 30.0
_DRAIN_S = 0.02


class LineEncoder:
    """With two lines every edge counts, a quarter of a pulse each; A leads B when the belt runs forward."""

    def __init__(self, settings: EncoderSettings) -> None:
        pins = [settings.pin_a] if settings.pin_b is None else [settings.pin_a, settings.pin_b]
        edges = Edge.RISING if settings.pin_b is None else Edge.BOTH
        how = gpiod.LineSettings(Direction.INPUT, edge_detection=edges, bias=BIASES[settings.pull])
        self.lost_edges = 0
        self._request = request_lines(settings.chip, pins, how)
        self._offset_a = self._request.offsets[0]
        self._levels = [value == Value.ACTIVE for value in self._request.get_values()]
        self._step_mm = settings.mm_per_pulse
        if settings.pin_b is not None:
            self._step_mm *= -0.25 if settings.reverse else 0.25
        self._times_s, self._counts = [time.monotonic()], [0]
        self._direction, self._number = 1, 0
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._reader = threading.Thread(target=self._keep_draining, name="encoder", daemon=True)
        self._reader.start()

    def position_mm(self, time_s: float) -> float:
        with self._lock:
            if time_s > self._times_s[-1]:
                self._drain()
            times, counts = self._times_s, self._counts
            after = min(bisect.bisect(times, time_s), len(times) - 1)
            if after == 0:
                return counts[0] * self._step_mm
            # Past the last edge the belt is taken to go on as it did, but never as far as the next edge.
            share = min((time_s - times[after - 1]) / max(times[after] - times[after - 1], 1e-9), 2.0)
            return (counts[after - 1] + share * (counts[after] - counts[after - 1])) * self._step_mm

    def close(self) -> None:
        self._closed.set()
        self._reader.join()
        with self._lock:
            if self._request:
                self._request.release()

    def _keep_draining(self) -> None:
        while not self._closed.wait(_DRAIN_S):
            with self._lock:
                self._drain()
                if self._times_s[0] < self._times_s[-1] - 2 * _HISTORY_S:
                    old = max(bisect.bisect(self._times_s, self._times_s[-1] - _HISTORY_S) - 1, 0)
                    del self._times_s[:old], self._counts[:old]

    def _drain(self) -> None:
        try:
            for event in waiting_edges(self._request) if self._request else ():
                self._count(event)
        except DeviceError:
            self.lost_edges += 1  # which marks the pieces in view as uninspected

    def _count(self, event: gpiod.EdgeEvent) -> None:
        lost, self._number = (event.global_seqno - self._number - 1) % 2**32, event.global_seqno
        self.lost_edges += lost
        if len(self._levels) == 2:
            is_a = event.line_offset == self._offset_a
            self._levels[not is_a] = event.event_type == event.Type.RISING_EDGE
            if not lost:  # after a loss the other line's level is not known
                self._direction = 1 if (self._levels[0] != self._levels[1]) == is_a else -1
        self._times_s.append(max(event.timestamp_ns / 1e9, self._times_s[-1]))
        self._counts.append(self._counts[-1] + self._direction * (1 + lost))
