"""Finds the name that a mistyped word was meant to be."""

import difflib
from collections.abc import Iterable

CLOSE = 0.66
"""The share of their letters that two names must have in common, such as `con` and `can`."""
_LONGEST = 317
"""No name in Kubernetes is longer, and comparing long texts is slow."""


def nearest(word: str, names: Iterable[str], cutoff: float = CLOSE) -> str | None:
    """The name that is most like `word`, if one is close. Case does not count."""
    by_lower_case = {name.lower(): name for name in names if name != word}
    typed = word[:_LONGEST].lower()
    close = difflib.get_close_matches(typed, by_lower_case, n=5, cutoff=cutoff)
    # Swapped letters are the likeliest slip: `esat` is as close to `west` as to `east`.
    close.sort(key=lambda name: sorted(name) != sorted(typed))
    return by_lower_case[close[0]] if close else None


def did_you_mean(word: str, names: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the nearest name, or `otherwise` if no name is close."""
    name = nearest(word, names)
    return f"Did you mean {name}?" if name else otherwise
