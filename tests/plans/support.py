"""Asks the hub for a plan, and reads the answer as a test wants to see it."""

import secrets

from tests.harness import eventually


class Plan:
    """A ReleasePlan that has been answered."""

    def __init__(self, body):
        self.body = body
        self.groups = body["status"].get("groups", [])

    @property
    def actions(self):
        """The action for each release, by its name alone."""
        return {name.split("/")[1]: g["action"] for g in self.groups for name in g["releases"]}

    def of(self, release):
        [group] = (g for g in self.groups if any(r.endswith(f"/{release}") for r in g["releases"]))
        return Change(group)

    @property
    def only(self):
        [group] = self.groups
        return Change(group)


class Change(dict):
    """One group of a plan."""

    @property
    def objects(self):
        return {f"{o['kind']} {o['name']}": o["action"] for o in self.get("objects", ())}

    def fields(self, name):
        """The fields of `Kind name`, by path."""
        [found] = (o for o in self["objects"] if f"{o['kind']} {o['name']}" == name)
        return {field["path"]: field for field in found.get("fields", ())}

    def values(self, name):
        return {path: (f.get("before"), f.get("after")) for path, f in self.fields(name).items()}

    def dangers(self, kind):
        return [each["message"] for each in self.get("dangers", ()) if each["kind"] == kind]

    @property
    def notes(self):
        return "\n".join(self.get("notes", ()))


def proposal(manifest):
    return {
        "kind": manifest["kind"],
        "name": manifest["metadata"]["name"],
        "spec": manifest["spec"],
    }


def edited(release, **spec):
    """The proposal of a stored release or set, with some fields of its spec replaced."""
    stored = release.get()
    changed = {name: value for name, value in (stored["spec"] | spec).items() if value is not None}
    return proposal(stored | {"spec": changed})


def begin(fleet, *objects):
    """Create a ReleasePlan, and return its name."""
    name = f"plan-{secrets.token_hex(4)}"
    head = {"apiVersion": "helmspoke.io/v1", "kind": "ReleasePlan", "metadata": {"name": name}}
    fleet.hub.create(head | {"spec": {"objects": list(objects)}})
    return name


def is_answered(fleet, name):
    return bool(fleet.hub.get("ReleasePlan", name)["status"].get("conditions"))


def plan(fleet, *objects):
    """Plan some proposals. The ReleasePlan is deleted afterwards, as the command would."""
    __tracebackhide__ = True
    name = begin(fleet, *objects)
    eventually(lambda: is_answered(fleet, name), explain=lambda: fleet.tails("hub", "agent-east"))
    body = fleet.hub.get("ReleasePlan", name)
    fleet.hub.delete("ReleasePlan", name)
    assert body["status"]["conditions"][0]["reason"] == "PlanSucceeded", body["status"]
    return Plan(body)
