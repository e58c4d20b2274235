"""What reaches the agents, over seeded random histories of a set with gates and rollbacks.

The checks use only what people did and what the agents were sent, and none of the hub's records.
"""

import random
from collections import Counter

import pytest

from tests.sets.played_fleet import MIDNIGHT, PlayedFleet, wave

HOUR = 3600
EVERY_OTHER_HOUR = [{"schedule": "0 */2 * * *", "duration": "1h"}]
PROD = ("c", "d")


class Story:
    """A fleet that things happen to. `check` sees each change that an agent begins."""

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        waves = [
            wave("canary", "a", "b", soak=rng.choice(["0s", "5m"])),
            wave("prod", *PROD, approval="Manual", windows=EVERY_OTHER_HOUR),
        ]
        on_failure, at_once = rng.choice(["Stop", "Rollback", "Rollback"]), rng.choice([1, "100%"])
        rollout = {"waves": waves, "onFailure": on_failure, "maxUnavailable": at_once}
        self.fleet = PlayedFleet(["a", "b", *PROD], rollout)
        self.fleet.on_change = self.check
        self.seen, self.approved, self.version_of = Counter(), set(), {}
        self.held = None  # What a person has rolled back to.
        self.banned = set()  # What `onFailure` has left, since the last change or request.
        self.reached, self.old_annotations = set(), [{}]

    def check(self, cluster, version):
        fleet = self.fleet
        self.version_of[fleet.agents[cluster].revision] = version
        going_back = (
            fleet.status.rollback and fleet.agents[cluster].revision == fleet.status.revision
        )
        if self.held and cluster in self.reached:
            assert version == self.held, "a rollback holds"
        if cluster in self.reached:
            assert version not in self.banned, "a failed revision doesn't return by itself"
        if cluster in PROD:
            assert version in self.approved, "exactly this version was approved"
            is_open = (fleet.now - MIDNIGHT) // HOUR % 2 == 0
            assert is_open or going_back, "its window is open"
            self.seen["went back outside the window" if not is_open else "moved in the window"] += 1

    def step(self):
        fleet = self.fleet
        before = fleet.status.rollback
        fleet.reconcile_set()
        status = fleet.status
        self.seen[fleet.ready.reason] += 1
        if status.rollback and status.rollback.automatic and not before:
            self.banned = {self.version_of[status.rollback.left]} & self.unchanged()
            self.reached = set()
            self.seen["rolled back by itself"] += bool(self.banned)
        if self.held or self.banned:
            children = {name: fleet.child(name) for name in fleet.agents}
            back = status.last_good_revision
            self.reached |= {n for n, c in children.items() if c and c.spec.set_revision == back}
        for name in self.random.sample(list(fleet.agents), 3):
            fleet.work(name)

    def unchanged(self):
        return {(self.fleet.spec["template"]["spec"]["values"]["tag"], self.fleet.commit)}

    def happen(self):
        weights = {
            self.approve: 30,
            self.let_time_pass: 25,
            self.flap: 8,
            self.change: 5,
            self.restart: 4,
            self.roll_back: 2,
            self.resume: 3,
            self.reapply: 2,
            self.reconcile: 1,
            (lambda: None): 20,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def approve(self):
        """An approver sees what the canary runs. Some approve what they saw a while ago."""
        if self.version_of:
            stale = self.random.choice(list(self.version_of))
            revision = self.fleet.status.revision if self.random.random() < 0.5 else stale
            if revision in self.version_of:
                self.approved.add(self.version_of[revision])
                self.fleet.approve("prod", revision)

    def let_time_pass(self):
        self.fleet.now += self.random.choice([60, 300, HOUR])

    def flap(self):
        name = self.random.choice(list(self.fleet.agents))
        if self.random.random() < 0.35:
            self.fleet.disconnect(name)
        for name in [n for n, agent in self.fleet.agents.items() if n != name and not agent.online]:
            self.fleet.connect(name)
            self.seen["returned during a hold"] += bool(self.held or self.banned)

    def change(self):
        name = ("bad" if self.random.random() < 0.35 else "good") + self.fleet.token()
        self.banned = set()
        if self.random.random() < 0.5:
            self.fleet.edit(name)
        else:
            self.fleet.commit = name
        if "bad" not in name and any("bad" in part for part in next(iter(self.unchanged()))):
            self.fleet.commit = name
            self.fleet.edit(name)

    def restart(self):
        restored = self.random.random() < 0.3
        self.fleet.restart(restored=restored)
        self.seen["restored" if restored else "restarted"] += bool(self.held or self.banned)

    def roll_back(self):
        history = self.fleet.status.history or ()
        if proven := [e.revision for e in history if e.proven and e.revision in self.version_of]:
            to = self.random.choice(proven)
            self.fleet.roll_back(to, now=self.random.random() < 0.5)
            self.held, self.banned, self.reached = self.version_of[to], set(), set()
            self.old_annotations.append(self.fleet.annotations)

    def resume(self):
        self.fleet.resume()
        self.held, self.banned = None, set()
        self.old_annotations.append(self.fleet.annotations)

    def reapply(self):
        """A tool applies the set with no request, or with one that was handled."""
        old = self.random.choice(self.old_annotations[-8:])
        self.fleet.annotations = {name: value for name, value in old.items() if "rollback" in name}
        self.fleet.save()

    def reconcile(self):
        self.fleet.reconcile()
        self.banned = set()

    def settle(self):
        fleet = self.fleet
        for name in [name for name, agent in fleet.agents.items() if not agent.online]:
            fleet.connect(name)
        self.resume()
        fleet.commit = "last"
        fleet.edit("last").reconcile()
        for _ in range(60):
            self.step()
            self.approve()
            fleet.now += HOUR / 4
            if fleet.ready.holds and set(fleet.versions.values()) == {("last", "last")}:
                return True
        return False


@pytest.mark.parametrize("seeds", [range(start, start + 8) for start in (0, 8)], ids=str)
def test_gates_and_holds_are_kept_whatever_happens_and_a_good_revision_ends_it(seeds):
    seen = Counter()
    for seed in seeds:
        story = Story(seed)
        for _ in range(200):
            story.step()
            story.happen()
        story.step()
        seen += story.seen
        assert story.settle(), (seed, story.fleet.ready)

    events = (
        *("AwaitingApproval", "AwaitingWindow", "RolledBack", "rolled back by itself"),
        *("moved in the window", "went back outside the window"),
        *("restarted", "restored", "returned during a hold"),
    )
    assert [event for event in events if not seen[event]] == []
