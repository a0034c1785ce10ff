"""Has a watched folder's pictures marked as done by the store, so that none is done before its record is."""

from pathlib import Path

from flawline.hardware.recordings import WatchedFolder, read_old_journal
from flawline.station.reporter import Reporter
from flawline.store.taken_files import FileNews, taken_files


class FolderJournal:
    """After a kill, each picture without a committed record is given again."""

    def __init__(self, folder: WatchedFolder, reporter: Reporter, state: Path) -> None:
        self._folder, self._reporter = folder, reporter
        self._open_count = self._open_at_last_piece = self._piece_count = 0
        with reporter.store.database.reading() as sql:
            folder.skip([*taken_files(sql), *read_old_journal(state / "watched.json")])

    def note_read(self) -> None:
        """Call it before the picture is inspected."""
        opened, gone = self._folder.changes()
        if opened or gone:
            self._open_count += len(opened)
            self._reporter.report_files(FileNews(opened, gone))

    def note_inspected(self, piece_count: int, has_open_piece: bool) -> None:
        """`piece_count` is how many pieces have been reported."""
        if not has_open_piece:
            self.note_all_done()
        elif piece_count > self._piece_count:  # a web never ends; what came before the last piece began is done
            self._note_done(self._open_at_last_piece)
            self._open_at_last_piece = max(self._open_count - 1, 0)
        self._piece_count = piece_count

    def note_all_done(self) -> None:
        self._note_done(self._open_count)

    def _note_done(self, count: int) -> None:
        self._open_count, self._open_at_last_piece = self._open_count - count, 0
        if count:
            self._reporter.report_files(FileNews(done_count=count))
