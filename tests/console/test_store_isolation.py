"""No address serves a secret value, or anything of a namespace that its user may not read."""

import copy
import json
import time

import time_machine

from benchmarks.large_fleet import Weather, large_fleet
from helmspoke_cli.console.fleet.coverage import scopes_in
from helmspoke_cli.console.fleet.rights import EVERYTHING, Rights
from helmspoke_cli.console.fleet.view import View
from helmspoke_core.api.kinds import CUSTOM_KINDS, LAST_APPLIED, SOURCE_KINDS, TARGET_CLUSTER, Key
from tests.console.signing_in import Visitor
from tests.console.sweeping import every_request, served, subjects_in, those_with

OWN = ("shop", "data")
TENANT = Rights(frozenset({*scopes_in(OWN), (TARGET_CLUSTER.name, "")}))
SECRET = "planted-secret"
_SUBJECTS = [
    *("/releases/data/api-0", "/clusters/eu-west-0000"),
    *subjects_in("shop", "storefront-eu-west-0000", "storefront", "planted"),
]
_FOREIGN = subjects_in("platform", "ingress-eu-west-0000", "ingress", "planted")


def troubled_fleet():
    sources = [
        kind.body(Key(namespace, "planted"), spec={"url": "https://sources.example/a"})
        for kind in SOURCE_KINDS.values()
        for namespace in ("shop", "platform")
    ]
    return [*large_fleet(Weather.TROUBLED, clusters=12, seed=44), *sources]


def user_of(exhibit):
    return Visitor(exhibit.origin, Authorization=f"Bearer {exhibit.token}")


def test_every_page_of_a_tenant_is_the_same_with_and_without_the_other_namespaces(exhibit):
    objects = troubled_fleet()
    own = [copy.deepcopy(o) for o in objects if o["metadata"].get("namespace", "shop") in OWN]
    for body in own:
        if body["kind"] == TARGET_CLUSTER.name:
            body["spec"]["access"] = [e for e in body["spec"]["access"] if e["namespace"] in OWN]
    for body in objects:
        if body["kind"] == TARGET_CLUSTER.name:
            body["status"]["agents"][0] |= {"orphaned": ["platform/old"], "orphanedCount": 60}
        elif body["metadata"]["namespace"] not in OWN and body["kind"] == "HelmRelease":
            body["spec"]["dependsOn"] = [{"name": "api-0", "namespace": "data"}]
            body["spec"]["valuesRef"][0]["namespace"] = "shop"
    for body in (*own, *objects):
        if body["metadata"]["name"] == "api-0":
            body["spec"]["dependsOn"] = [{"name": "ingress-eu-west-0000", "namespace": "platform"}]
    exhibit.put(*own).limit_to(TENANT)
    queries = ("q=e", "q=ingress", "namespace=platform", "namespace=data")
    requests = every_request(_SUBJECTS + _FOREIGN, queries, exhibit.get("/"))

    with time_machine.travel(time.time(), tick=False):
        alone = served(user_of(exhibit), requests)
        among_others = served(user_of(exhibit.put(*objects)), requests)

    for request in requests:
        assert among_others[request] == alone[request], request
    assert {alone[each][0] for each in requests if "/platform/" in each[1]} == {403}
    assert {alone["GET", path][0] for path in _SUBJECTS} == {200}
    exhibit.limit_to(EVERYTHING)
    assert "observability" in exhibit.get("/fleet")


def test_no_value_patch_or_login_is_kept_or_served(exhibit):
    objects = troubled_fleet()
    for body in objects:
        _plant_secrets(body)
    view = View(exhibit.put(*objects).store, EVERYTHING)

    kept = [view.whole(each.ref).body for k in CUSTOM_KINDS.values() for each in view.objects(k)]
    assert len(kept) == len(objects)
    assert SECRET not in json.dumps(kept)
    requests = every_request(_SUBJECTS, [f"q={SECRET[:-1]}"], exhibit.get("/"))
    assert those_with(SECRET, served(user_of(exhibit), requests)) == []


def _plant_secrets(body):
    spec, copies = body["spec"], {LAST_APPLIED: SECRET, "kapp.k14s.io/original": SECRET}
    body["metadata"] |= {"annotations": copies, "managedFields": [{"fieldsV1": {SECRET: {}}}]}
    if body["kind"] == TARGET_CLUSTER.name:
        spec["vars"] = {"password": SECRET}
    elif body["kind"] in SOURCE_KINDS:
        spec["url"] = f"https://{SECRET}:{SECRET}@git.example.com/config?token={SECRET}"
    else:
        if template := spec.get("template"):
            spec["overrides"] = [{"clusterSelector": {}, "values": {"password": SECRET}}]
            template["metadata"], spec = {"annotations": copies}, template["spec"]
        spec |= {
            "values": {"password": SECRET},
            "valuesYAML": f"password: {SECRET}",
            "postRenderers": [{"kustomize": {"patches": [{"patch": SECRET}]}}],
            "commonMetadata": {"annotations": {"key": SECRET}},
        }
