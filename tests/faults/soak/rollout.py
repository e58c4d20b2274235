"""The soak's HelmReleaseSet, and the check that no cluster skips its wave.

East is its canary and west is production. Helm's own records tell what ran where, and when.
"""

import itertools
import math
import time
from datetime import datetime

from tests.harness import eventually
from tests.sets.support import Sets

SOAK_SECONDS = 3


class Rollout:
    """A set that the soak edits, pauses and relabels, and whose children it deletes."""

    def __init__(self, fleet, rng):
        self.fleet, self._rng, self._sets = fleet, rng, Sets(fleet)
        self._numbers = itertools.count(1)
        self._labels = {"east": "label-0", "west": "label-0"}
        self._version, self._paused = "good-0", False
        self.not_before = {}
        """For each value that was set during a pause, when that pause ended."""

    def populate(self):
        sets = self._sets
        sets.join("east", ring="canary")
        sets.join("west")
        for cluster, fault in {"east": "it fails on the canary", "west": ""}.items():
            sets.describe(cluster, variables={"fault": fault, "label": self._labels[cluster]})
        values = {"version": self._version, "label": "${cluster.vars.label}"}
        template = {"values": values, "maxHistory": 0, "uninstall": {"keepHistory": True}}
        self.set = sets.create("waved", template, rollout=sets.canary(f"{SOAK_SECONDS}s")).ready()
        self._children = {cluster: self.set.child(cluster) for cluster in self._labels}
        for child in self._children.values():
            assert child.helm_name == "waved"  # It is remembered for when the child is gone.

    def close(self):
        self._sets.close()

    def edit(self, down=()):
        if "hub" in down:
            return "leave_the_set", "its API server is down"
        edits = (
            self.good_version,
            self.bad_version,
            self.pause_or_resume,
            self.relabel,
            self.delete_canary,
        )
        [edit] = self._rng.choices(edits, (4, 2, 3 if self._paused else 1, 2, 2))
        return edit.__name__, edit()

    def good_version(self):
        self._version = self._fresh("good")
        self.set.edit(values={"version": self._version, "broken": None})
        return self._version

    def bad_version(self):
        """Roll out a version that fails only on the canary, so only the waves protect west."""
        self._version = self._fresh("bad")
        self.set.edit(values={"version": self._version, "broken": "${cluster.vars.fault}"})
        return self._version

    def pause_or_resume(self):
        if self._paused:
            self.not_before = {v: min(when, time.time()) for v, when in self.not_before.items()}
        self._paused = not self._paused
        self.set.patch(paused=self._paused)
        return f"paused: {self._paused}"

    def relabel(self):
        cluster = self._rng.choice(list(self._labels))
        # The hub hears of sets and of clusters by two watches, in no fixed order. And a child that
        # is made anew has only the labels of the moment.
        child = self.fleet.hub.find("HelmRelease", self._children[cluster].name)
        binding = self.set.status and child and "deletionTimestamp" not in child["metadata"]
        self._labels[cluster] = label = self._fresh("label", binding=binding)
        self._sets.describe(cluster, variables={"label": label})
        return f"{cluster} to {label}"

    def delete_canary(self):
        self.not_before.pop(self._labels["east"], None)
        return self._children["east"].delete().name

    def _fresh(self, prefix, binding=True):
        value = f"{prefix}-{next(self._numbers)}"
        if self._paused and binding:
            self.not_before[value] = math.inf
        return value

    def convergence(self, timeout):
        if self._paused:
            return
        try:
            eventually(self._has_settled, timeout, self.set.explain)
        except AssertionError as error:
            yield f"the set did not converge: {error}"

    def _has_settled(self):
        reason = self.set.status["conditions"][0]["reason"]
        if self._version.startswith("bad"):
            return reason == "RolloutFailed"
        return reason == "RolloutSucceeded" and all(
            child.echoed() == {"version": self._version, "label": self._labels[cluster]}
            for cluster, child in self._children.items()
        )

    def waves(self, reported):
        """Production runs only what has soaked on the canary, and nothing moves during a pause."""
        ran = {cluster: self._first_runs(child) for cluster, child in self._children.items()}
        found = [
            f"{value} reached {cluster} during a pause"
            for cluster, runs in ran.items()
            for value, when in runs.items()
            if when < self.not_before.get(value, 0)
        ]
        for value, when in ran["west"].items():
            soaked = ran["east"].get(value, math.inf) + SOAK_SECONDS
            if not value.startswith("label") and when < soaked:
                found.append(f"{value} reached west before it had soaked on east")
        yield from (violation for violation in found if violation not in reported)
        reported.update(found)

    def _first_runs(self, child):
        runs = {}
        for record in reversed(child.revisions()):
            when = datetime.fromisoformat(record["info"]["last_deployed"]).timestamp()
            runs |= dict.fromkeys((record["config"]["version"], record["config"]["label"]), when)
        return runs
