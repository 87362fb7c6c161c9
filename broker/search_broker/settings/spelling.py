"""Help with misspelt names."""

from collections.abc import Iterable
from difflib import get_close_matches


def closest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str], label: str) -> str:
    """The end of a message about an unknown name: the likely one, then all of them."""
    known = list(known)
    guess = closest(name, known)
    listing = f"{label}: {', '.join(known) or 'none'}"
    return f"Did you mean {guess!r}? {listing}" if guess else listing
