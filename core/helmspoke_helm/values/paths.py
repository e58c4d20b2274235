"""Paths into values, in the notation of `helm --set`: `a.b[2].c\\.d`."""

import re

Path = tuple[str | int, ...]

_MAX_INDEX = 65536
_MAX_KEYS = 31

_KEY = r"(?:[^\\.,=\[\0]|\\[^\0])++"
_INDEX = r"\[([0-9]{1,9})\]"
_PATH = re.compile(rf"{_KEY}(?:\.{_KEY}|{_INDEX})*")
_STEP = re.compile(rf"{_INDEX}|({_KEY})")


def parse_path(text: str) -> Path:
    """The keys and indexes of a path. Raises ValueError if Helm couldn't set it."""
    if not _PATH.fullmatch(text):
        raise ValueError(r"write keys joined by dots, with \. for a dot inside a key")
    path = tuple(unescape(key) if key else int(index) for index, key in _STEP.findall(text))
    if any(isinstance(step, int) and step > _MAX_INDEX for step in path):
        raise ValueError(f"Helm allows no index above {_MAX_INDEX}")
    if sum(isinstance(step, str) for step in path) > _MAX_KEYS:
        raise ValueError(f"Helm allows no more than {_MAX_KEYS} keys in a path")
    return path


def format_path(path: Path) -> str:
    """The inverse of `parse_path`."""
    steps = (
        f"[{step}]" if isinstance(step, int) else "." + re.sub(r"[\\.,=\[]", r"\\\g<0>", step)
        for step in path
    )
    return "".join(steps).removeprefix(".")


def unescape(text: str) -> str:
    """Remove each backslash, and keep the character after it as an ordinary character."""
    return re.sub(r"\\(.?)", r"\1", text, flags=re.DOTALL)
