"""Students' names, as they are shown and as they are compared."""

import re
import unicodedata

from cannery.errors import UsageError
from cannery_emulator.values import describe

LONGEST = 60

_JOINERS = "\u200c\u200d"  # Persian and Indic names need them
_ACCENTS = re.compile(f"[\u0300-\u036f{_JOINERS}]")


def tidy(name: str) -> str:
    tidied = " ".join(unicodedata.normalize("NFC", name).split())
    if not key(tidied) or len(tidied) > LONGEST:
        raise UsageError(f"A name has 1 to {LONGEST} characters, unlike {describe(name)}.")
    if any(unicodedata.category(it)[0] == "C" and it not in _JOINERS for it in tidied):
        raise UsageError(f"The name {describe(name)} has a character that cannot be shown.")
    return tidied


def key(name: str) -> str:
    """José is found by someone whose keyboard has no é, and Ada Lovelace as Lovelace, Ada."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", name).casefold())
    return " ".join(sorted(plain.replace(",", " ").split()))
