"""Which revision a rollback returns to."""

import pytest

from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.api.set_history import HistoryEntry, RollbackHold
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.history import rollback_target

AT = "2030-01-01T00:00:00Z"
MARKS = {
    "": {"result": "Succeeded", "proven": True},
    "?": {},
    "+": {"proven": True},
    "!": {"result": "Failed"},
    "~": {"result": "Superseded"},
    "x": {"result": "RolledBack", "proven": True},
    "<": {"result": "Succeeded", "proven": True, "action": "Rollback"},
}


def status(story, held=False):
    """`story` has a letter for each revision, oldest first, each with one of `MARKS`."""
    history = [
        HistoryEntry(number=number, revision=word[0] * 20, started=AT, **MARKS[word[1:]])
        for number, word in enumerate(story.split(), 1)
    ]
    hold = RollbackHold(to=history[-1].revision, at=AT) if held else None
    return SetStatus(history=tuple(reversed(history)), rollback=hold)


@pytest.mark.parametrize(
    ("story", "held", "name", "revision"),
    [
        ("a b", False, None, "a"),
        ("a b c?", False, None, "b"),
        ("a b~ c! d?", False, None, "a"),
        ("a b! a+", False, None, "a"),
        ("a b cx b<", True, None, "b"),
        ("a b", True, None, "a"),  # The request named a revision that can't be used.
        ("a b cx b<", False, None, "a"),
        ("a bx a< c", False, None, "a"),
        ("a bx a< b?", False, None, "a"),
        ("a b c", False, "1", "a"),
        ("a b c", False, "bbbbbb", "b"),
        ("a b a?", False, "3", "a"),
    ],
)
def test_the_revision_that_a_rollback_returns_to(story, held, name, revision):
    assert rollback_target(status(story, held), name).revision == revision * 20


@pytest.mark.parametrize(
    ("story", "name", "why"),
    [
        ("a", None, "no earlier revision"),
        ("a! b?", None, "no earlier revision"),
        ("a b a?", None, "name one with --to"),
        ("a b! c", "2", "never passed every wave"),
        ("a b", "7", "has no revision 7"),
        ("a b", "aaa", "has no revision aaa"),
    ],
)
def test_a_rollback_with_nowhere_safe_to_go_is_refused(story, name, why):
    with pytest.raises(UserError, match=why):
        rollback_target(status(story), name)
