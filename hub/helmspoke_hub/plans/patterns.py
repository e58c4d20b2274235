"""Patterns: changes in which a placeholder stands for the cluster's own name.

A change is split into its shape and its text. Only the text can hold the placeholder, so a cluster
called `none` or `path` leaves actions and the names of fields alone.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from helmspoke_core.api.plan import CLUSTER_NAME, ReleaseChange

# Lone surrogates, which are in no text that was read from JSON.
_SEPARATOR, _NAME = "\ud800", "\ud801"
_NOT_TEXT = ("action", "change", "kind", "reason")
_MOST_STEPS = 10_000


class Pattern(NamedTuple):
    """A change, with or without placeholders."""

    shape: str
    """The change as JSON, with every text empty."""
    text: str
    """All its texts, joined."""

    @classmethod
    def of(cls, change: ReleaseChange) -> Self:
        texts: list[str] = []

        def take(text: str) -> str:
            texts.append(text)
            return ""

        shape = _with_texts(change.model_dump(mode="json", exclude_defaults=True), take)
        return cls(json.dumps(shape), _SEPARATOR.join(texts))

    def change(self) -> ReleaseChange:
        texts = iter(self.text.replace(_NAME, CLUSTER_NAME).split(_SEPARATOR))
        filled = _with_texts(json.loads(self.shape), lambda _: next(texts))
        return ReleaseChange.model_validate(filled)

    def for_cluster(self, cluster: str) -> Self:
        """The change that the pattern stands for on one cluster."""
        return self._replace(text=self.text.replace(_NAME, cluster))

    def without_name(self, cluster: str) -> Self:
        """The pattern that has the placeholder wherever the cluster's name stands."""
        return self._replace(text=self.text.replace(cluster, _NAME))


def common_pattern(
    one: Pattern, cluster: str, other: Pattern, other_cluster: str
) -> Pattern | None:
    """The pattern that gives each of two clusters its change, if there is one.

    It has a placeholder only where the two differ. So `east` and `west` both keep `us-east-1`.
    """
    if one.shape != other.shape or cluster == other_cluster:
        return None
    texts = []
    for a, b in zip(one.text.split(_SEPARATOR), other.text.split(_SEPARATOR), strict=True):
        if (text := a if a == b else _aligned(a, cluster, b, other_cluster)) is None:
            return None
        texts.append(text)
    return one._replace(text=_SEPARATOR.join(texts))


def _aligned(a: str, name_a: str, b: str, name_b: str) -> str | None:
    """Search for the places in `a` that hold `name_a` while `b` holds `name_b`."""
    pending: list[tuple[int, int]] = [(0, 0)]
    came_from: dict[tuple[int, int], tuple[int, int]] = {}
    while pending and len(came_from) < _MOST_STEPS:
        at = i, j = pending.pop()
        same = _equal_length(a, i, b, j)
        if (i + same, j + same) == (len(a), len(b)):
            pieces = [a[i:]]
            while at in came_from:
                pieces.append(a[came_from[at][0] : at[0] - len(name_a)])
                at = came_from[at]
            return _NAME.join(reversed(pieces))
        # A name may begin before the texts differ, as `c1` and `c10` do.
        for skipped in range(max(same - len(name_a) - len(name_b), 0), same + 1):
            if a.startswith(name_a, i + skipped) and b.startswith(name_b, j + skipped):
                after = (i + skipped + len(name_a), j + skipped + len(name_b))
                if after not in came_from:
                    came_from[after] = at
                    pending.append(after)
    return None


def _equal_length(a: str, i: int, b: str, j: int) -> int:
    """For how many characters `a` from `i` and `b` from `j` are the same."""
    length, step = 0, 256
    while (part := a[i + length : i + length + step]) == (
        other := b[j + length : j + length + step]
    ):
        length += len(part)
        if len(part) < step:
            return length
    differing = (index for index, (x, y) in enumerate(zip(part, other, strict=False)) if x != y)
    return length + next(differing, min(len(part), len(other)))


def _with_texts(tree: Any, convert: Callable[[str], str]) -> Any:
    if isinstance(tree, str):
        return convert(tree)
    if isinstance(tree, list):
        return [_with_texts(item, convert) for item in tree]
    if isinstance(tree, dict):
        return {k: v if k in _NOT_TEXT else _with_texts(v, convert) for k, v in tree.items()}
    return tree
