"""A password that is kept in a file, off the command line."""

from pathlib import Path

from flawline.errors import SettingsError


def read_password(path: Path, setting: str) -> str:
    """The file's first line. `setting` is what the user named it by."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.readline(10_000).rstrip("\n")
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check {setting} and its permissions.") from None
    except UnicodeError:
        raise SettingsError(f"{path}: not UTF-8 text. Save the password as plain text, on the first line.") from None
