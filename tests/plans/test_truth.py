"""A plan is true: applying a generated change does exactly what its plan has listed.

HELMSPOKE_TEST_PLAN_SEEDS=20 tries more seeds.
"""

import json
import os
import random
import re

import pytest
import yaml

from tests.plans.generated import Generated
from tests.plans.support import edited, plan, proposal
from tests.sets.support import KIND, ReleaseSet

CLUSTERS = ("east", "west")
KINDS = ("ConfigMap", "Secret", "Service", "ServiceAccount", "Deployment")
SEEDS = range(int(os.environ.get("HELMSPOKE_TEST_PLAN_SEEDS", "2")))
STEPS = ("chart", "values", "post-renderers", "selector", "nothing", "drift", "values", "chart")


def leaves(node, path=""):
    """Each scalar by its path, in the plan's notation. A list of scalars counts as one."""
    if isinstance(node, dict):
        for key, item in node.items():
            step = f".{key}" if re.fullmatch(r"[\w-]+", key) else f"[{json.dumps(key)}]"
            yield from leaves(item, f"{path}{step}".removeprefix("."))
    elif isinstance(node, list) and all(isinstance(item, dict) for item in node):
        for item in node:
            yield from leaves(item, f"{path}[{item['name']}]")
    else:
        yield path, node


def live(client):
    """The leaves of each object that Helm has written, without what controllers add."""
    found = {}
    for kind in KINDS:
        for body in client.list(kind, "app.kubernetes.io/managed-by=Helm"):
            metadata = body.pop("metadata")
            metadata["annotations"].pop("deployment.kubernetes.io/revision", None)
            kept = {name: metadata[name] for name in ("labels", "annotations")}
            found[f"{kind} {metadata['name']}"] = dict(
                leaves(body | {"metadata": kept, "status": 0})
            )
    return found


def newest_revision(client):
    return max(
        (int(s["metadata"]["labels"]["version"]) for s in client.list("Secret", "owner=helm")),
        default=0,
    )


def covers(listed, leaf):
    """A list of scalars is one leaf here, and the plan names its items."""
    return (
        re.match(rf"{re.escape(listed)}($|[.\[])", leaf) or re.sub(r"\[\d+\]$", "", listed) == leaf
    )


def check_object(listed, before, after):
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    fields = listed.get("fields", [])
    paths = [field["path"] for field in fields] + listed.get("folded", [])
    assert {leaf for leaf in changed if not any(covers(path, leaf) for path in paths)} == set()
    assert [path for path in paths if not any(covers(path, leaf) for leaf in changed)] == []
    for field in fields:
        path = field["path"]
        if listed["kind"] == "Secret" and path.startswith("data"):
            assert {field.get("before"), field.get("after")} <= {None, "(sensitive)"}
        elif "lines" in field:
            old, new = (set(side[path].split("\n")) for side in (before, after))
            assert old - new <= {line[1:] for line in field["lines"] if line[0] == "-"} <= old
            assert new - old <= {line[1:] for line in field["lines"] if line[0] == "+"} <= new
        elif path in changed:
            shown = [yaml.safe_load(field.get(side, "null")) for side in ("before", "after")]
            if listed["name"] == "kept" and shown[0] == "(sensitive)":
                shown[0] = before[path]  # It may be left from a revision that the agent can't read.
            assert shown == [before.get(path), after.get(path)]


def check_cluster(change, before, after):
    listed = {f"{each['kind']} {each['name']}": each for each in change.get("objects", ())}
    assert {name: each["action"] for name, each in listed.items()} == {
        name: "create" if name not in before else "delete" if name not in after else "update"
        for name in before | after
        if before.get(name) != after.get(name)
    }
    for name, each in listed.items():
        if each["action"] == "update":
            check_object(each, before[name], after[name])
    template = "spec.template."
    old, new = (side.get("Deployment app", {}) for side in (before, after))
    restarts = old and any(old.get(p) != new.get(p) for p in old | new if p.startswith(template))
    assert any(d["kind"] == "Restarts" for d in change.get("dangers", ())) == bool(restarts)


def apply(fleet, manifest):
    if fleet.hub.find(KIND, "app") is None:
        return fleet.hub.create(manifest)
    replacing = [{"op": "replace", "path": "/spec", "value": manifest["spec"]}]
    path = fleet.hub.path(KIND, "app")
    return fleet.hub.request("PATCH", path, replacing, content_type="application/json-patch+json")


def change_for(planned, cluster):
    """A cluster's group, with its own name put back in. One that is not listed doesn't change."""
    groups = (group for group in planned.groups if cluster in group["clusters"])
    group = next(groups, {"action": "none"})
    return json.loads(json.dumps(group).replace("${cluster.name}", cluster))


@pytest.mark.concurrent
@pytest.mark.parametrize("seed", SEEDS)
def test_applying_makes_exactly_the_changes_that_the_plan_listed(fleet, sets, seed):
    rng = random.Random(seed)
    generated, selected, actions = Generated(rng), ["east", "west"][: 1 + seed % 2], set()
    chart = fleet.chart(generated.files(), via="http")
    clients = {cluster: fleet.cluster(cluster) for cluster in CLUSTERS}
    for cluster, client in clients.items():
        sets.describe(cluster, labels={sets.label: cluster})
        client.config_map("local", {"values.yaml": f"local: {rng.choice(('here', 'there'))}"})
    fixed = {"valuesFrom": [{"kind": "ConfigMap", "name": "local"}]}
    if seed % 2:
        fixed["install"] = {"serverSideApply": False}

    for step in ("install", *rng.sample(STEPS, len(STEPS))):
        match step:
            case "chart":
                generated.change_chart()
                chart.publish(generated.files())
            case "values":
                generated.change_values()
            case "post-renderers":
                generated.change_post_renderers()
            case "selector":
                selected = list(CLUSTERS) if len(selected) == 1 else [rng.choice(CLUSTERS)]
            case "drift":
                generated.values["unused"] += 1
                clients[selected[0]].patch("ConfigMap", "settings", {"data": {"site": "by hand"}})
                clients[selected[0]].delete("Deployment", "app")
        template = generated.template() | fixed | chart.spec(version=f"1.0.{generated.version}")
        selector = {"matchExpressions": [{"key": sets.label, "operator": "In", "values": selected}]}
        manifest = sets.manifest("app", template, chart, clusterSelector=selector)
        before = {name: (live(c), newest_revision(c)) for name, c in clients.items()}

        planned = plan(fleet, proposal(manifest))
        apply(fleet, manifest)
        ReleaseSet(fleet, "app").ready(updated=len(selected))

        for cluster, client in clients.items():
            change, (objects, revision) = change_for(planned, cluster), before[cluster]
            print(step, cluster, yaml.safe_dump(change))
            added = newest_revision(client) - revision
            assert change["action"] == (
                "none" if not added else "upgrade" if revision else "install"
            )
            assert added <= 1
            check_cluster(change, objects, live(client))
            actions.add(change["action"])
    assert actions == {"install", "upgrade", "none"}


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
def test_a_label_that_leaves_a_file_leaves_the_cluster(fleet, sets, flags):
    stored, by_hand = fleet.hub.get("TargetCluster", "east"), {f"{sets.label}-by-hand": "x"}

    def in_file(labels):
        head = {name: stored[name] for name in ("apiVersion", "kind", "spec")}
        return head | {"metadata": {"name": "east", "labels": labels}}

    def kubectl_apply(labels):
        fleet.hub.kubectl("apply", *flags, "-f-", stdin=json.dumps(in_file(labels)))

    kubectl_apply({sets.label: "x"})
    sets.describe("east", labels=by_hand)
    leaving = sets.create("file").ready()
    staying = sets.create("hand", clusterSelector={"matchLabels": by_hand}).ready()

    planned = plan(fleet, proposal(in_file({})))
    kubectl_apply({})

    assert planned.actions == {"file-east": "none"} and planned.only.dangers("Leaves")
    leaving.until(lambda: leaving.status.get("orphaned") == 1)
    staying.ready(orphaned=0)


@pytest.mark.concurrent
@pytest.mark.parametrize("flags", [[], ["--server-side"]])
def test_what_others_have_set_stays_as_it_does_in_an_apply(fleet, flags):
    def kubectl_apply(manifest):
        fleet.hub.kubectl("apply", *flags, "-f-", stdin=json.dumps(manifest))

    kubectl_apply(fleet.manifest("web", values={"old": "a", "same": "b"}))
    web = fleet.existing("web").ready().patch(values={"manual": "c"})
    web.echoes({"old": "a", "same": "b", "manual": "c"}).ready().patch(suspend=True)
    edit = fleet.manifest("web", values={"same": "b", "new": "d"})

    change = plan(fleet, proposal(edit)).only
    kubectl_apply(edit)

    assert "waits until the release is resumed" in change.notes
    planned = json.loads(yaml.safe_load(change.values("ConfigMap web")["data.values"][1]))
    assert planned == {"same": "b", "new": "d", "manual": "c"}
    web.wait("Suspended").patch(suspend=False).echoes(planned)


@pytest.mark.concurrent
def test_a_rollout_that_an_empty_wave_would_stop_fails(fleet, sets):
    sets.join("east")
    web = sets.create("web").ready()
    spec = {
        "rollout": sets.canary(),
        "template": {"spec": fleet.echo.spec() | {"values": {"a": 1}}},
    }

    assert plan(fleet, edited(web, **spec)).only["reason"] == "WaveBlocked"
    web.patch(**spec).wait("WaveBlocked")
