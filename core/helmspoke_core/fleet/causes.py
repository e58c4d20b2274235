"""Whether two failures have the same root cause, although their texts differ.

One cause has many texts: they name the cluster, a Pod, an address or a revision. So texts are
compared by their words, without those that vary.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from helmspoke_core.api.kinds import SOURCE_KINDS, Key, Ref
from helmspoke_core.api.status import Condition
from helmspoke_core.faults import Reason

ABOUT_SHARED_THINGS = (
    *(Reason.VALUES_ERROR, Reason.ARTIFACT_FAILED, Reason.ACCESS_DENIED, Reason.CLUSTER_NOT_FOUND),
    *(Reason.AGENT_TOO_OLD, Reason.DEPENDENCY_CYCLE, Reason.RECONCILE_ERROR),
)
"""With these reasons, the same text means the same cause even for different applications."""

_SOURCE = re.compile(rf"\b({'|'.join(SOURCE_KINDS)}) ([-a-z0-9]+)/([-.a-z0-9]*[a-z0-9])")
_ONE_CHART = re.compile(r"there is no chart \S+|chart \S+ has no version [^;]+")
_MOST_WORDS = 80
_LONGEST_WORD = 24
_WORD = re.compile(r"[^\W_]+")
_GENERATED = re.compile(r"[0-9a-f]{7,}|[bcdfghjklmnpqrstvwxz0-9]{5,10}|install|upgrade")
"""A digest, or the end of a Pod's name. And a new cluster installs what the others upgrade to."""
_STATE_OF_A_WAIT = re.compile(
    r"\. status: \w+, message: .*|Not ready: .*|context deadline exceeded"
)
"""What a Pod was doing at the moment when a wait gave up."""


@dataclass(frozen=True, slots=True)
class Cause:
    """What identifies a root cause."""

    scope: str
    """Only causes with the same scope are compared. For example, it names a set or a source."""
    app: str = ""
    """The set that failed, or the name that releases of one application share."""
    words: tuple[str, ...] = ()
    local_words: tuple[str, ...] = ()
    """The words of the text that are a name, a label or a variable of its cluster."""
    vague: bool = False
    """A set has stopped because of a cluster, whose release does not show why."""

    def is_same(self, other: "Cause") -> bool:
        if self.scope != other.scope:
            return False
        return self.words == other.words or (self._is_in(other) and other._is_in(self))

    def _is_in(self, other: "Cause") -> bool:
        return not set(self.words).difference(other.words, other.local_words)

    @property
    def digest(self) -> str:
        return digest_of(self.scope, *self.words)


def cause_of(
    scope: str, app: str, text: str, local: Iterable[str] = (), *, numbers: bool = False
) -> Cause:
    """`local` are texts that differ by cluster. With `numbers`, the text's numbers count too."""
    words = {
        word
        for word in _words(_STATE_OF_A_WAIT.sub("", text))
        if not _GENERATED.fullmatch(word) and (numbers or not word[0].isdigit())
    }
    of_cluster = words.intersection(_words(" ".join(local)))
    return Cause(scope, app, _some(words - of_cluster), _some(of_cluster))


def failed_source(condition: Condition) -> Ref | None:
    """The source that a condition blames, if it is about one."""
    if condition.reason not in (Reason.SOURCE_NOT_READY, Reason.ARTIFACT_FAILED):
        return None
    named = _SOURCE.search(condition.message)
    return Ref(named[1], Key(named[2], named[3])) if named else None


def missing_chart(condition: Condition) -> str:
    """The words that say which chart or version a source lacks. Empty: it is about no one chart."""
    found = _ONE_CHART.search(condition.message)
    return found[0][:200] if found else ""


def digest_of(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode(errors="replace")).hexdigest()[:32]


def _words(text: str) -> list[str]:
    return [word[:_LONGEST_WORD] for word in _WORD.findall(text.lower())]


def _some(words: set[str]) -> tuple[str, ...]:
    return tuple(sorted(words)[:_MOST_WORDS])
