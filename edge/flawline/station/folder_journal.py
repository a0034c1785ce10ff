"""Has a watched folder's pictures marked as done by the store, so that none is done before its record is."""

import bisect
from pathlib import Path

from flawline.hardware.recordings import WatchedFolder, read_old_journal
from flawline.station.reporter import Reporter
from flawline.store.taken_files import FileNews, taken_files


class FolderJournal:
    """After a kill, each picture without a committed record is given again."""

    def __init__(self, folder: WatchedFolder, reporter: Reporter, state: Path) -> None:
        self._folder, self._reporter = folder, reporter
        self._open_s: list[float] = []  # the frame time of each file that is not yet done
        with reporter.store.database.reading() as sql:
            folder.skip([*taken_files(sql), *read_old_journal(state / "watched.json")])

    def note_read(self) -> None:
        """Call it before the picture is inspected."""
        opened, gone = self._folder.changes()
        if opened or gone:
            self._open_s += [self._folder.last_time_s] * len(opened)
            self._reporter.report_files(FileNews(opened, gone))

    def note_inspected(self, has_open_piece: bool, last_began_s: float) -> None:
        """`last_began_s` is when the piece that was reported last came into view."""
        if has_open_piece:  # on a web, always
            self._note_done(bisect.bisect_left(self._open_s, last_began_s))
        else:
            self.note_all_done()

    def note_all_done(self) -> None:
        self._note_done(len(self._open_s))

    def _note_done(self, count: int) -> None:
        if count:
            del self._open_s[:count]
            self._reporter.report_files(FileNews(done_count=count))
