"""The edits that the soak makes, and what each cluster should hold after them."""

from dataclasses import dataclass, field

from tests.faults.lab import TARGETS
from tests.harness import Release

FEWEST, MOST = 6, 10


def _from(kind, name, key, **more):
    return {"kind": kind, "name": name, "valuesKey": key, "targetPath": key, **more}


INPUTS = {
    "host": _from("HelmRelease", "db", "host", output="conn"),
    "site": _from("ConfigMap", "site", "site"),
    "team": _from("ConfigMap", "team", "team", location="Hub"),
    "password": _from("Secret", "password", "password"),
    "token": _from("Secret", "token", "token", location="Hub"),
}
"""By the value that each sets. The value `git` comes from a file."""


@dataclass
class Modelled:
    """A release, with the inputs that the soak has given it."""

    release: Release
    cluster: str
    values: dict
    inputs: list = field(default_factory=list)
    uid: str | None = None
    """Its Deployment's, when that was first seen."""
    still: bool = False
    """Nothing that it reads ever changes, so it must stay at revision 1."""


class Model:
    """The releases that the soak has made, and the values that each should have.

    Every edit writes a new value, so two equal Helm revisions show a needless upgrade.
    """

    def __init__(self, fleet, rng):
        self.fleet, self._rng = fleet, rng
        self._number = 0
        self.live, self.deleted, self.planted = {}, [], []
        self._inputs = {cluster: {} for cluster in TARGETS}
        self._git = fleet.git("git", {"values.yaml": "git: first"})
        self._set_everywhere("git", "first")

    def populate(self):
        fleet = self.fleet
        for edit in (self.change_output, self.change_hub_map, self.change_hub_secret):
            edit()
        for cluster in TARGETS:
            self.change_local_map(cluster)
            self.change_local_secret(cluster)
            self._add(f"still-{cluster}", cluster, still=True)
        self._add("db", "east", still=True, produces=[{"kind": "ConfigMap", "name": "conn"}])
        # Their templates fail, and print a secret as they do.
        self.failing = [
            fleet.release(f"failing-{name}", cluster, valuesFrom=[INPUTS[name] | _BREAK])
            for name, cluster in zip(("password", "token"), TARGETS, strict=True)
        ]
        while len(self._editable()) < FEWEST:
            self.create(self._rng.choice(TARGETS))

    def expected(self, modelled):
        inputs = self._inputs[modelled.cluster]
        return modelled.values | {name: inputs[name] for name in modelled.inputs}

    def edit(self, down=()):
        """Make one edit that needs none of the API servers that are `down`, and describe it."""
        cluster, count = self._rng.choice(TARGETS), len(self._editable())
        choices = [
            (4 * (count < MOST), "hub", self.create, cluster),
            (6, "hub", self.update),
            (3 * (count > FEWEST), "hub", self.delete),
            (2, "east", self.change_output),
            (1, "hub", self.change_hub_map),
            (1, "hub", self.change_hub_secret),
            (1, cluster, self.change_local_map, cluster),
            (1, cluster, self.change_local_secret, cluster),
            (1, "", self.push),
        ]
        weights = [weight * (needs not in down) for weight, needs, *_ in choices]
        [(_, _, edit, *args)] = self._rng.choices(choices, weights)
        return edit.__name__, edit(*args)

    def create(self, cluster):
        inputs = [name for name in (*INPUTS, "git") if self._rng.random() < 0.35]
        spec = {
            "valuesFrom": [INPUTS[name] for name in inputs if name in INPUTS],
            "valuesRef": [self._git.ref] if "git" in inputs else [],
        }
        name = self._fresh("r")
        self._add(name, cluster, inputs, **spec)
        return f"{name} on {cluster}, reading {inputs}"

    def update(self):
        modelled = self._rng.choice(self._editable())
        modelled.values["own"] = self._fresh("own")
        modelled.release.patch(values=modelled.values)
        return f"{modelled.release.name} to {modelled.values['own']}"

    def delete(self):
        name = self._rng.choice(self._editable()).release.delete().name
        self.deleted.append(self.live.pop(name))
        return name

    def change_output(self):
        self.fleet.east.config_map("conn", {"host": (value := self._fresh("host"))})
        return self._set_everywhere("host", value)

    def change_hub_map(self):
        self.fleet.hub.config_map("team", {"team": (value := self._fresh("team"))})
        return self._set_everywhere("team", value)

    def change_hub_secret(self):
        self.fleet.hub.secret("token", {"token": (value := self.plant())})
        self._set_everywhere("token", value)
        return "token"

    def change_local_map(self, cluster):
        self._inputs[cluster]["site"] = value = self._fresh("site")
        self.fleet.cluster(cluster).config_map("site", {"site": value})
        return f"{value} on {cluster}"

    def change_local_secret(self, cluster):
        self._inputs[cluster]["password"] = value = self.plant()
        self.fleet.cluster(cluster).secret("password", {"password": value})
        return f"password on {cluster}"

    def push(self):
        self._git.push({"values.yaml": f"git: {(value := self._fresh('git'))}"})
        return self._set_everywhere("git", value)

    def _add(self, name, cluster, inputs=(), still=False, **spec):
        values = {"workload": "ready"}
        release = self.fleet.release(name, cluster, values=values, maxHistory=20, **spec)
        self.live[name] = Modelled(release, cluster, values, list(inputs), still=still)

    def _editable(self):
        return [modelled for modelled in self.live.values() if not modelled.still]

    def _fresh(self, prefix):
        self._number += 1
        return f"{prefix}-{self._number}"

    def next_names(self, count):
        """The names that the next releases may get."""
        return [f"r-{self._number + ahead}" for ahead in range(1, count + 1)]

    def plant(self):
        self.planted.append(f"planted-{self._rng.getrandbits(64):016x}")
        return self.planted[-1]

    def _set_everywhere(self, name, value):
        for inputs in self._inputs.values():
            inputs[name] = value
        return value


_BREAK = {"targetPath": "broken"}
