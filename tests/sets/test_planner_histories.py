"""The rules of a rollout, over seeded random histories of a fleet."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from helmspoke_hub.sets.rollout.model import (
    Gates,
    Health,
    MemberState,
    RolloutPhase,
    RolloutPolicy,
    RolloutProgress,
    WorkloadState,
)
from helmspoke_hub.sets.rollout.waves import plan_rollout

FAILED, BUSY, READY, ABSENT = Health
UNJUDGED, UNKNOWN, CURRENT, CHANGING, RESTARTING, DEGRADED = WorkloadState
MISHAPS = ("delete_child", "move_to_another_wave", "relabel", "deselect", "empty_cache", "suspend")


class History:
    """A fleet that things happen to. `step` checks each plan against what has happened."""

    def __init__(self, seed, *, gated=False):
        self.random = rng = random.Random(seed)
        self.policy = RolloutPolicy(
            soaks=(*(rng.choice([0, 3, 10]) for _ in range(rng.randint(0, 3))), 0),
            max_unavailable=rng.choice([1, 2, "25%", "50%", "100%"]),
            max_failures=rng.choice([0, 0, 1]),
        )
        self.members, self.orphans, self.deleting, self.joined = {}, {}, set(), 0
        self.old_agents = set()
        self.ailing = {}  # For some clusters, the state that their workloads tend to for now.
        self.crashing = {}  # The same for some revisions, on every cluster. They do become Ready.
        self.excused, self.relabelled = set(), False
        for wave in [*range(len(self.policy.soaks))] * rng.randint(1, 4):
            self.join(wave)
        self.progress, self.paused, self.now = RolloutProgress(), False, 0
        self.bad, self.last_good, self.seen = set(), None, Counter()
        self.fails_on = {}  # For some revisions, the only clusters on which they fail.
        gateable = range(len(self.policy.soaks) - 1) if gated else ()
        self.manual = {wave for wave in gateable if rng.random() < 0.6}
        self.windowed = {wave for wave in gateable if rng.random() < 0.6}
        self.closed = set()
        self.release("r0")

    # What happens

    def join(self, wave):
        name, self.joined = f"c{self.joined}", self.joined + 1
        self.members[name] = MemberState(name, wave)
        self.old_agents |= {name} if self.random.random() < 0.15 else set()

    def release(self, revision):
        self.progress = self.progress.restarted_for(revision)
        self.proven = 0  # The waves that have been Ready on it for as long as they must.
        self.ready_since = None
        self.disgraced, self.forgiven = set(), set()
        self.approved, self.consented = set(), set()  # Waves with an approval now, and earlier.
        self.untried = revision != self.last_good or self.relabelled

    def change(self, name, **changes):
        changes |= {"workloads": UNJUDGED} if name in self.old_agents else {}
        self.members[name] = replace(self.members[name], **changes)

    def work(self, name):
        member = self.members[name]
        self.change(name, reported=True)
        if member.inactive:
            return
        if name in self.deleting:
            self.deleting.remove(name)
            self.members[name] = MemberState(name, member.wave)
        elif member.health is BUSY:
            fails = member.revision in self.bad or name in self.fails_on.get(member.revision, ())
            self.change(name, health=FAILED if fails else READY, workloads=CHANGING)
        elif member.health is not ABSENT:
            state = self.crashing.get(member.revision) or self.ailing.get(name, CURRENT)
            self.change(name, workloads=state)

    def happen(self):
        rng, roll = self.random, self.random.random()
        member = rng.choice(list(self.members.values()))
        if roll < 0.02:
            revision, luck = f"r{self.now}", rng.random()
            self.bad |= {revision} if luck < 0.4 else set()
            self.fails_on[revision] = {self.wave(0)[0].cluster} if luck > 0.7 else ()
            crashes = 0.4 < luck < 0.6
            self.crashing[revision] = crashes and rng.choice([CHANGING, RESTARTING, DEGRADED])
            self.release(revision)
        elif roll < 0.03 and self.last_good not in (None, self.progress.revision):
            self.release(self.last_good)
        elif roll < 0.05:
            self.join(rng.randrange(len(self.policy.soaks)))
        elif roll < 0.15:
            self.change(member.cluster, inactive=rng.random() < 0.3, suspended=False)
        elif roll < 0.18:
            self.paused = rng.random() < 0.3
        elif roll < 0.19:  # A new hub has the progress, and has heard from nobody.
            for other in list(self.members.values()):
                reported = other.inactive or other.health is ABSENT
                self.change(other.cluster, reported=reported, workloads=UNKNOWN)
        elif roll < 0.20 and member.health is READY:
            self.change(member.cluster, health=rng.choice([BUSY, FAILED]))
        elif roll > 0.92:
            failing = [m for m in self.members.values() if m.health is FAILED]
            victim = rng.choice(failing) if failing and rng.random() < 0.6 else member
            if victim.health is not ABSENT and victim.cluster not in self.deleting:
                getattr(self, rng.choice(MISHAPS))(victim)
        self.ail_or_heal(member.cluster)
        self.approved ^= {
            w for w in self.manual if rng.random() < (0.02 if w in self.approved else 0.3)
        }
        self.closed ^= {
            w for w in self.windowed if rng.random() < (0.3 if w in self.closed else 0.1)
        }
        for name in rng.sample(list(self.members), len(self.members) // 2 or 1):
            self.work(name)

    def ail_or_heal(self, name):
        rng, roll = self.random, self.random.random()
        if roll < 0.05:
            self.ailing[name] = rng.choice([UNKNOWN, CHANGING, RESTARTING, DEGRADED])
        elif roll < 0.10 and self.ailing:
            del self.ailing[rng.choice(list(self.ailing))]

    def delete_child(self, member):
        self.deleting.add(member.cluster)
        self.change(member.cluster, health=BUSY, waiting=True)

    def move_to_another_wave(self, member):
        if len(self.wave(member.wave)) > 1:
            self.change(member.cluster, wave=self.random.randrange(len(self.policy.soaks)))

    def relabel(self, member):
        for other in self.random.choice([[member], list(self.members.values())]):
            self.change(other.cluster, stale=other.health is not ABSENT)

    def deselect(self, member):
        if len(self.wave(member.wave)) > 1:
            self.orphans[member.cluster] = replace(self.members.pop(member.cluster), wave=0)

    def empty_cache(self, member):
        """Its agent restarts, and says nothing until it has its chart again."""
        self.change(member.cluster, health=BUSY, reported=member.inactive, workloads=UNKNOWN)

    def suspend(self, member):
        self.change(member.cluster, inactive=True, suspended=True)

    # What should follow

    def wave(self, index):
        return [member for member in self.members.values() if member.wave == index]

    def runs_it(self, member):
        return member.revision == self.progress.revision and not member.stale

    @property
    def done(self):
        return self.proven == len(self.policy.soaks)

    def note_relabels(self):
        stale = [member for member in self.members.values() if member.stale]
        if not any(not (m.inactive or m.waiting) for m in stale):
            return
        holding = (m for m in stale if not m.inactive or all(o.inactive for o in self.wave(m.wave)))
        if (first := min(member.wave for member in holding)) < self.proven:
            if self.done:
                self.forgiven = {m.cluster for m in self.members.values() if m.health is FAILED}
            self.proven, self.ready_since = first, None
            self.seen["reopened"] += 1
        if not self.untried:
            self.untried = self.relabelled = True
            self.excuse(self.everyone)

    @property
    def everyone(self):
        return [*self.members.values(), *self.orphans.values()]

    def excuse(self, members):
        unwell = (m for m in members if m.workloads in (RESTARTING, DEGRADED))
        self.excused |= {m.cluster for m in unwell if m.revision == self.last_good} - self.disgraced

    def note_excuses(self):
        if not self.done:
            behind = (m for m in self.everyone if not self.runs_it(m))
            self.excuse(m for m in behind if m.stale or not self.relabelled)
            self.excused -= {m.cluster for m in self.everyone if m.workloads in (CURRENT, UNJUDGED)}

    def witnesses(self, members):
        """The members whose workloads say something about the change."""
        present = (m for m in members if self.runs_it(m) and not m.inactive and self.untried)
        return [m for m in present if m.cluster not in self.excused | self.forgiven]

    def in_doubt(self, members):
        unsure = (m for m in self.witnesses(members) if m.workloads not in (CURRENT, UNJUDGED))
        return [member for member in unsure if member.cluster not in self.disgraced]

    def note_poor_health(self):
        poor = (DEGRADED, RESTARTING) if self.policy.soaks[self.proven] else (DEGRADED,)
        for member in self.in_doubt(self.everyone):
            reached = member.wave <= self.proven or self.progress.revision != self.last_good
            if member.workloads in poor and reached:
                self.disgraced.add(member.cluster)
                self.seen[member.workloads] += 1
                self.seen["degraded in an earlier wave"] += member.wave < self.proven

    def note_failures(self):
        reverting = self.progress.revision == self.last_good
        for member in self.everyone:
            name, runs_it = member.cluster, self.runs_it(member)
            if not runs_it:
                self.forgiven.discard(name)
            if member.suspended or (runs_it and member.health is READY and member.reported):
                well = member.workloads in (CURRENT, UNJUDGED) or name in self.excused
                if member.suspended or well or not self.untried:
                    self.seen["recovered"] += name in self.disgraced and not member.suspended
                    self.disgraced.discard(name)
                self.forgiven.discard(name)
            elif runs_it and member.health is FAILED and not member.inactive:
                counts = name not in self.forgiven and (member.wave <= self.proven or not reverting)
                self.disgraced |= {name} if counts else set()

    def has_failed(self):
        reached = (m for m in self.members.values() if m.wave <= self.proven and self.runs_it(m))
        failing = {m.cluster for m in reached if m.health is FAILED and not m.suspended}
        return len((failing | self.disgraced) - self.forgiven) > self.policy.max_failures

    def prove(self):
        while not self.done:
            self.note_poor_health()
            present = [m for m in self.wave(self.proven) if not m.inactive]
            settled = all(self.runs_it(m) and m.reported and m.health is not BUSY for m in present)
            ready = {m.cluster for m in present if m.health is READY} - self.disgraced
            sound = any(m.cluster in ready | self.forgiven for m in present)
            if not (settled and sound) or self.has_failed():
                self.ready_since = None
                return
            consents = self.proven in self.approved | self.consented
            if (
                self.proven in self.manual
                and not consents
                and self.progress.revision != self.last_good
            ):
                self.ready_since = None
                return
            shielded = any(
                m.wave > self.proven and not self.runs_it(m) for m in self.members.values()
            )
            if shielded and (soak := self.policy.soaks[self.proven]):
                self.ready_since = self.ready_since or self.now
                if self.now - self.ready_since < soak:
                    return
                if self.in_doubt(present):
                    self.seen["not current at the end of a soak"] += 1
                    return
                self.check_soaked(present)
            if not all(member.reported for member in self.in_doubt(self.everyone)):
                return
            degraded = {m.cluster for m in present if m.workloads is DEGRADED}
            self.seen["passed with an excuse"] += bool(degraded & self.excused)
            self.seen["reverted though degraded"] += bool(degraded) and not self.untried
            self.proven, self.ready_since = self.proven + 1, None
        self.last_good, self.disgraced, self.forgiven = self.progress.revision, set(), set()
        self.excused, self.untried, self.relabelled = set(), False, False

    def check_soaked(self, present):
        """Only a cluster that can't tell lets a revision that crashes everywhere through a soak."""
        if self.crashing.get(self.progress.revision) and self.untried:
            blind = self.old_agents | self.excused | self.forgiven
            assert any(member.cluster in blind for member in present)

    def step(self):
        self.now += 1
        self.note_relabels()
        self.note_excuses()
        self.note_failures()
        self.prove()
        # The hub shows a suspended child as at work, whatever it last said.
        members = [
            replace(m, health=BUSY) if m.suspended and m.health is FAILED else m
            for m in self.members.values()
        ]
        orphans = [*self.orphans.values()]
        waves = (self.manual - self.approved, self.consented, self.windowed, self.closed)
        gates = Gates(*map(frozenset, waves))
        made = plan_rollout(
            self.policy,
            members,
            self.progress,
            self.now,
            halted=self.paused,
            orphans=orphans,
            gates=gates,
        )
        self.progress = made.progress
        self.seen[made.phase] += 1
        assert made.progress.last_good == self.last_good and self.last_good not in self.bad
        assert made.progress.waves_done == self.proven
        assert made.progress.degraded_before == self.excused
        assert made.progress.failed == self.disgraced
        shown = {m.cluster for m in members if self.runs_it(m) and m.health is FAILED}
        self.seen["stopped by a failure that is no longer shown"] += self.has_failed() and not shown

        rolled = [
            self.members[name] for name in made.moves if self.check_move(name, made.moves[name])
        ]
        for index in {member.wave for member in rolled if not member.inactive}:
            changing = [
                m for m in self.wave(index) if m in rolled or (self.runs_it(m) and m.health is BUSY)
            ]
            limit = self.policy.at_once(len(self.wave(index)))
            assert sum(not member.inactive for member in changing) <= limit
        for name, revision in made.moves.items():
            self.change(name, revision=revision, health=BUSY, stale=False, workloads=UNKNOWN)
        anytime = (member for member in self.members.values() if member.wave not in self.windowed)
        assert not self.last_good or all(member.revision for member in anytime)
        self.consented |= {wave for wave in self.approved if wave <= self.proven}
        self.consented -= {self.proven} if made.phase is RolloutPhase.AWAITING_APPROVAL else set()
        self.approved -= set(range(self.proven))

    def check_move(self, name, revision):
        """Returns whether the move is part of the rollout."""
        member = self.members[name]
        assert member.wave not in self.closed, "its window is open"
        assert not (member.inactive and member.wave in self.windowed), "it may return at any time"
        if member.health is ABSENT and self.last_good:
            assert revision == self.last_good, "a joiner gets the last good revision"
            self.seen["joined while failing"] += self.has_failed()
            return False
        assert revision == self.progress.revision and not self.runs_it(member)
        if member.wave in self.manual:
            passed = member.wave < self.proven
            agreed = member.wave in self.consented | self.approved or revision == self.last_good
            assert agreed if passed else member.wave in self.approved, "this revision is approved"
        assert not self.paused and name not in self.deleting
        fixed = member.revision == revision and name in self.disgraced and self.has_failed()
        assert member.wave <= self.proven or fixed, "its wave is open"
        assert not (member.stale and member.inactive), (
            "it would take the relabel whenever it came back"
        )
        if member.stale and not fixed:
            earlier = (self.wave(index) for index in range(member.wave))
            assert not any(all(m.stale for m in wave) for wave in earlier), "a wave was skipped"
        assert self.done or not self.has_failed() or name in self.disgraced
        assert self.done or not member.inactive or member.health is ABSENT
        assert revision not in self.bad or member.wave == 0 or fixed, (
            "a bad revision stays in the canary"
        )
        self.seen["rolled back"] += revision == self.last_good and not (self.done or member.stale)
        self.seen["tried again"] += not self.done and self.has_failed()
        return True


def lived(seed):
    history = History(seed, gated=seed % 2 == 1)
    for _ in range(250):
        history.step()
        history.happen()
    return history


def settle(history):
    history.paused, history.ailing = False, {}
    for _ in range(50 + 2 * len(history.members)):
        history.approved, history.closed = set(history.manual), set()
        for name in history.members:
            history.change(name, inactive=False, suspended=False)
            history.work(name)
        history.step()
    return {(m.revision, m.health, m.stale) for m in history.members.values()}


@pytest.mark.parametrize("seed", range(30))
def test_a_relabel_that_fails_anywhere_is_fixed_by_another(seed):
    history = History(seed)
    settle(history)
    for failing in (history.random.sample(list(history.members), k=1), ()):
        history.fails_on["r0"] = failing
        for name in history.members:
            history.change(name, stale=True)
        states = settle(history)
        assert any(health is FAILED for _, health, _ in states) == bool(failing)

    assert states == {("r0", READY, False)}


@pytest.mark.parametrize("seeds", [range(start, start + 25) for start in (0, 25, 50, 75)], ids=str)
def test_every_history_keeps_the_rules_and_a_good_revision_ends_it(seeds):
    seen = Counter()
    for seed in seeds:
        history = lived(seed)
        seen += history.seen
        history.release("last")
        states = settle(history)
        assert (history.last_good, states) == ("last", {("last", READY, False)}), seed

    events = (
        "joined while failing",
        "rolled back",
        "reopened",
        "tried again",
    )
    assert [event for event in (*RolloutPhase, *events) if not seen[event]] == []
    assert seen["stopped by a failure that is no longer shown"]


def test_histories_of_poor_health_keep_the_rules_and_a_revert_is_never_stopped_by_it():
    seen = Counter()
    for seed in range(60):
        history = History(seed)
        rng = history.random
        settle(history)
        for revision in ("r1", "r2", "r3"):
            history.crashing[revision] = rng.choice([None, None, CHANGING, RESTARTING, DEGRADED])
            history.release(revision)
            for _ in range(40):
                history.step()
                for name in history.members:
                    history.work(name)
                for name in rng.choices(list(history.members), k=3):
                    history.ail_or_heal(name)
        good = history.last_good
        history.crashing[good] = DEGRADED
        history.release(good)
        assert settle(history) == {(good, READY, False)} and history.done, seed
        seen += history.seen

    of_health = (
        *(DEGRADED, RESTARTING, "degraded in an earlier wave", "recovered"),
        *("not current at the end of a soak", "passed with an excuse", "reverted though degraded"),
    )
    assert [event for event in of_health if not seen[event]] == []
