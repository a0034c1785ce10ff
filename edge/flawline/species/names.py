"""How the names of species are compared."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from flawline.errors import SettingsError

LONGEST_NAME = 200
_LONG_NAME = 12  # from here on, two wrong letters still make a slip


def printable(text: str) -> str:
    """Without control characters or undecodable bytes, and with accents written one way."""
    return "".join(letter if letter.isprintable() else " " for letter in unicodedata.normalize("NFC", text)).strip()


def species_key(name: str) -> str:
    """`Tectona grandis` and `tectona_grandis` are one species."""
    return re.sub(r"[\s_-]+", " ", printable(name).casefold()).strip()


def checked_name(name: str) -> str:
    if not species_key(name) or len(printable(name)) > LONGEST_NAME:
        raise SettingsError(f"A species needs a name of 1 to {LONGEST_NAME} letters.")
    return printable(name)


def nearest_name(name: str, names: Iterable[str]) -> str | None:
    """A guess at what was meant, for a name that was not found."""
    by_key = {species_key(each): each for each in names}
    return next((by_key[key] for key in difflib.get_close_matches(species_key(name), by_key, 1, 0.75)), None)


def is_slip(name: str, other: str) -> bool:
    """Whether they differ by a wrong, missing or swapped letter. `Shorea 1` and `Shorea 2` differ on purpose."""
    first, second = species_key(name), species_key(other)
    longest = max(len(first), len(second))
    allowed = 1 + (longest >= _LONG_NAME)
    if abs(len(first) - len(second)) > allowed or re.sub(r"\d", "", first) == re.sub(r"\d", "", second):
        return False
    shared = sum(block.size for block in difflib.SequenceMatcher(None, first, second).get_matching_blocks())
    return longest - shared <= allowed < shared
