"""The child that a set makes for each member, and when it refuses to make one."""

import pytest

from helmspoke_sandbox.rest import ApiError
from tests.harness import chart_files


def test_a_cluster_that_cannot_have_a_release_fails_alone(fleet, sets):
    sets.join("east", "west")
    sets.describe("east", variables={"zone": "a\nadmin: true", "helm": "web"})
    sets.describe("west", variables={"helm": "web"})
    variables = {"zone": "z", "helm": "web"}
    closed = sets.without_agent("closed", access="other", vars=variables)
    taken = sets.without_agent("taken", vars=variables)
    invalid = sets.without_agent("invalid", vars=variables | {"helm": "Not A Name"})
    later = sets.without_agent("later", vars=variables)
    squatter = fleet.release(f"web-{taken}", taken).get()["spec"]
    template = {
        "releaseName": "${cluster.vars.helm}",
        "values": {"on": "${cluster.name}", "shell": "${HOME} $${cluster.name}", "size": 1},
        "valuesYAML": "zone: ${cluster.vars.zone}",
    }
    big = {"clusterSelector": {"matchLabels": {"size": "big"}}, "values": {"size": 9}}
    web = sets.create("web", template, overrides=[big])

    expected = {
        "on": "east",
        "shell": "${HOME} ${cluster.name}",
        "size": 1,
        "zone": "a\nadmin: true",
    }
    east = web.child("east").ready().echoes(expected)
    web.until(lambda: web.status.get("lastGoodRevision") and len(web.children()) == 2)
    failures = {failure["cluster"]: failure for failure in web.status["failures"]}
    assert {cluster: failure["reason"] for cluster, failure in failures.items()} == {
        closed: "AccessDenied",
        taken: "NameTaken",
        invalid: "TemplateError",
        "west": "TemplateError",
    }
    assert "add zone to the spec.vars of TargetCluster west" in failures["west"]["message"]
    assert {child["spec"]["cluster"] for child in web.children()} == {"east", later}
    assert fleet.existing(f"web-{taken}").get()["spec"] == squatter

    sets.describe("west", variables={"zone": "b"})
    sets.describe("east", labels={"size": "big"})
    web.child("west").ready().echoes(expected | {"on": "west", "zone": "b"})
    east.echoes(expected | {"size": 9})

    # A child is never deleted and made anew to get round a field that can't change.
    uid = east.get()["metadata"]["uid"]
    sets.describe("east", variables={"helm": "renamed"})
    web.until(lambda: any("immutable" in f["message"] for f in web.status["failures"]))
    assert east.get()["metadata"]["uid"] == uid


@pytest.mark.concurrent
def test_values_reach_a_child_exactly_when_it_is_made_and_when_it_is_changed(fleet, sets):
    sets.join("east")
    chart = fleet.chart(chart_files(values={"limits": {"cpu": 1, "memory": 2}}))
    exact = {"zip": "0089", "face": "😀", "big": 2**53 + 2}
    big = {
        "clusterSelector": {"matchLabels": {"size": "big"}},
        "values": {"limits": {"memory": None}},
    }
    web = sets.create("web", {"values": exact | {"limits": {"cpu": None}}}, chart, overrides=[big])
    east = web.ready().child("east").echoes(exact | {"limits": {"memory": 2}})

    sets.describe("east", labels={"size": "big"})

    east.echoes(exact | {"limits": {}})
    assert east.get()["spec"]["values"] == exact | {"limits": {"cpu": None, "memory": None}}


@pytest.mark.concurrent
@pytest.mark.parametrize(
    ("template", "spec", "words"),
    [
        ({"cluster": "east"}, {}, "clusterSelector picks"),
        ({"storageNamespace": "ops"}, {}, "storageNamespace is not supported"),
        ({"targetNamespace": "Not-${HOME}"}, {}, "targetNamespace"),
        ({}, {"rollout": {"maxUnavailable": 0}}, "at least 1"),
        ({}, {"rollout": {"maxUnavailable": "half"}}, "maxUnavailable"),
        ({}, {"rollout": {"waves": [{"name": "rest", "clusterSelector": {}}]}}, "its own name"),
        ({}, {"clusterSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "values"),
    ],
)
def test_a_mistake_is_refused_at_admission(sets, template, spec, words):
    with pytest.raises(ApiError, match=words):
        sets.create("web", template, **spec)


@pytest.mark.concurrent
def test_a_template_takes_variables_but_no_change_of_place(sets):
    web = sets.create(
        "web", {"targetNamespace": "${cluster.vars.ns}", "timeout": "${cluster.vars.t}"}
    )
    for change in ({"targetNamespace": None}, {"releaseName": "other"}):
        with pytest.raises(ApiError, match="immutable"):
            web.edit(**change)
    with pytest.raises(ApiError, match="63 characters"):
        sets.create("w" * 64)
