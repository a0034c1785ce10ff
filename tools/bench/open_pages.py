"""Makes the requests of open Live pages, at their pace, from another process. A browser would swamp the timing."""

import http.client
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

_PAUSE_S, _SHOWN_AT_LEAST_S = 0.25, 1.0  # as in the page's status.js and live.js


@contextmanager
def open_pages(url: str, count: int) -> Iterator[None]:
    command = [sys.executable, "-m", __name__, url, str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as viewers:
        for _ in range(count):
            assert viewers.stdout and viewers.stdout.readline(), "a page did not open"
        yield
        if viewers.poll() is not None:
            raise RuntimeError("A page failed while it was open.")


def _view(url: str) -> None:
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)

    def get(path: str) -> bytes:
        connection.request("GET", f"/api/{path}")
        response = connection.getresponse()
        content = response.read()
        assert response.status == 200, content
        return content

    get("status")
    sys.stdout.write("open\n")
    sys.stdout.flush()
    seen, shown_id, shown_s = "", "", 0.0
    while True:
        status = json.loads(get(f"status?{urlencode({'picture': 'true', 'seen': seen})}"))
        seen = status["picture"]["number"] if status.get("picture") else seen
        newest = status["recent"][0]["id"] if status["recent"] else ""
        if newest != shown_id and time.monotonic() - shown_s > _SHOWN_AT_LEAST_S:
            shown_id, shown_s = newest, time.monotonic()
            get(f"pieces/{shown_id}")
            get(f"pieces/{shown_id}/overview.jpg")
        time.sleep(_PAUSE_S)


def _fail(failure: threading.ExceptHookArgs) -> None:
    print(f"A page failed: {failure.exc_value!r}", file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    threading.excepthook = _fail
    for _ in range(int(sys.argv[2])):
        threading.Thread(target=_view, args=(sys.argv[1],), daemon=True).start()
    sys.stdin.read()
