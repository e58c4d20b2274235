"""The hub's tracker, which wakes a computation when something that it read changes."""

import random

import pytest

from helmspoke_hub.state import tracker
from helmspoke_hub.state.tracker import Derived, Input, OutOfTime, Subscriber, Tracker, Transient

CELL = Input[str]("cell")
FORMULA = Derived[str, int]("formula")
PASSING = Transient[str, int]("formula whose value may be dropped")
ROOT = Subscriber[str]("root")


class Sheet:
    """Cells that hold numbers, and formulas that sum cells and earlier formulas."""

    def __init__(self, formulas, topic=FORMULA):
        self.topic = topic
        self.unused = []
        self.tracker = Tracker()
        for topic in (CELL, self.topic):
            self.tracker.on_unused(topic, self.unused.append)
        self.formulas = formulas
        self.cells = {}
        self.computed = []
        self.woken = set()

    def value(self, name):
        if name not in self.formulas:
            self.tracker.read(CELL, name)
            return self.cells.get(name, 0)
        return self.tracker.cached(self.topic, name, lambda: self._compute(name))

    def _compute(self, name):
        self.computed.append(name)
        first, *rest = self.formulas[name]
        # What is read depends on what was read, as it does for a release.
        return sum(map(self.value, rest if self.value(first) % 2 else rest[:1]))

    def watch(self, name):
        self.woken.discard(name)
        return self.tracker.subscribe(
            ROOT, name, lambda: self.value(name), lambda: self.woken.add(name)
        )

    def set(self, cell, number):
        self.cells[cell] = number
        self.tracker.changed(CELL, cell)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("topic", [FORMULA, PASSING], ids=["kept", "transient"])
def test_a_watcher_that_is_not_woken_has_the_right_value(seed, topic, monkeypatch):
    monkeypatch.setattr(tracker, "_TRANSIENT_VALUES", 2)
    monkeypatch.setattr(tracker, "_FEW_READERS", 2)
    dice = random.Random(seed)
    cells, formulas = list("abcde"), {}
    for name in "fghijkl":
        formulas[name] = dice.choices([*cells, *formulas], k=4)
    sheet = Sheet(formulas, topic)
    seen = {name: sheet.watch(name) for name in "jkl"}

    for _ in range(100):
        sheet.set(dice.choice(cells), dice.randrange(9))
        for name in sorted(sheet.woken):
            if dice.random() < 0.7:
                seen[name] = sheet.watch(name)
        for name in seen.keys() - sheet.woken:
            assert seen[name] == sheet.value(name)

    for name in seen:
        sheet.tracker.unsubscribe(ROOT, name)
    assert sheet.tracker.size == 0


def test_of_transient_values_only_the_last_used_are_kept(monkeypatch):
    monkeypatch.setattr(tracker, "_TRANSIENT_VALUES", 2)
    sheet = Sheet({"one": "ab", "two": "ab", "three": "ab"}, PASSING)

    for name in ("one", "two", "one", "three", "one", "two"):
        sheet.watch(name)

    assert sheet.computed == ["one", "two", "three", "two"]


def test_a_subscriber_that_runs_out_of_time_gets_further_with_each_run(monkeypatch):
    sheet = Sheet(dict.fromkeys("wxyz", "ab"))
    monkeypatch.setattr(tracker.time, "thread_time", lambda: len(sheet.computed))

    def run():
        total = lambda: sum(map(sheet.value, "wxyz"))  # noqa: E731
        return sheet.tracker.subscribe(ROOT, "all", total, lambda: None, seconds=1.5)

    sheet.set("b", 1)
    with pytest.raises(OutOfTime):
        run()
    assert sheet.computed == ["w", "x"]
    assert (run(), sheet.computed) == (4, ["w", "x", "y", "z"])

    sheet.set("b", 2)
    with pytest.raises(OutOfTime):
        run()
    assert run() == 8


def test_a_shared_value_is_computed_once_and_only_its_readers_wake():
    sheet = Sheet({"shared": "ab", "one": ["a", "shared"], "two": ["a", "shared"], "far": "ac"})
    for name in ("one", "two", "far"):
        sheet.watch(name)
    assert sheet.computed.count("shared") == 1

    sheet.set("b", 1)

    assert sheet.woken == {"one", "two"}


def test_what_nobody_reads_any_more_is_let_go():
    sheet = Sheet({"one": "ab", "two": "ac"})
    sheet.watch("one")
    sheet.watch("two")

    sheet.tracker.unsubscribe(ROOT, "one")

    assert set(sheet.unused) == {"one", "b"}
