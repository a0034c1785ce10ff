"""Heavy work in a process of its own, which takes only the processor time that inspection leaves."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel

from flawline.errors import FlawlineError

Order = TypeVar("Order", bound=BaseModel)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class BackgroundJob:
    """Runs `module`, which calls `serve`, and gathers what it reports."""

    def __init__(self, module: str, order: BaseModel) -> None:
        self.reports: list[dict[str, Any]] = []
        self.error: str | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-m", module, order.model_dump_json()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
        )
        # It stays in the station's session: Linux shares time between sessions evenly, whatever their priority.
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, self._process.pid, 15)
        self._listener = threading.Thread(target=self._listen, name="background job", daemon=True)
        self._listener.start()

    @property
    def is_running(self) -> bool:
        return self._listener.is_alive()

    def cancel(self) -> None:
        if self.is_running:
            self.error = "It was cancelled."
            self._process.terminate()
            self._listener.join()

    def _listen(self) -> None:
        with self._process as process:
            for line in process.stdout or ():
                with suppress(ValueError):  # half a line, from a process that was ended
                    report = json.loads(line)
                    self.error = self.error or report.get("error")
                    self.reports.append(report)
        if process.returncode and not self.error:
            self.error = "The work broke off, perhaps for lack of memory. The station's log has the details."


def serve(schema: type[Order], work: Callable[[Order], Iterator[dict[str, Any]]]) -> None:
    """The other process's side."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))  # lets `work` clear up, and end a process of its own
    try:
        for report in work(schema.model_validate_json(sys.argv[1])):
            print(json.dumps(report), flush=True)
    except FlawlineError as error:
        print(json.dumps({"error": str(error)}))
