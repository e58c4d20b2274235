"""No address serves a secret value, or anything of a namespace that its user may not read."""

import copy
import html
import json
import re

from aiohttp import web
from yarl import URL

from benchmarks.large_fleet import Weather, large_fleet
from helmspoke_cli.console import actions, pages
from helmspoke_cli.console.fleet.coverage import scopes_in
from helmspoke_cli.console.fleet.rights import EVERYTHING, Rights
from helmspoke_cli.console.fleet.view import View
from helmspoke_core.api.kinds import CUSTOM_KINDS, LAST_APPLIED, SOURCE_KINDS, TARGET_CLUSTER

OWN = ("shop", "data")
TENANT = Rights(frozenset({*scopes_in(OWN), (TARGET_CLUSTER.name, "")}))
SECRET = "planted-secret"
_SUBJECTS = (
    *("/releases/data/api-0", "/sets/shop/storefront", "/clusters/eu-west-0000"),
    "/sources/gitrepository/shop/config",
)
_BELOW = ("", "graph", "approve", "approve-deletion", "rollback", "suspend", "resume", "reconcile")
_FOREIGN = ("/releases/platform/ingress-eu-west-0000", "/sets/platform/ingress")
_CHANGES_BY_ITSELF = re.compile(r'data-(stamp|now)="[^"]*"|>[^<]*</time>')


def addresses(exhibit, subjects=_SUBJECTS):
    """Those that answer, of each screen and of all that is below each subject."""
    below = [f"{subject}/{each}".rstrip("/") for subject in subjects for each in _BELOW]
    problems = re.findall(r'href="(/problems/[^"]*)"', exhibit.get("/"))
    screens = ("/", "/fleet", "/sets", "/releases", "/clusters", "/sources", "/graph")
    searches = [f"{path}?q={q}" for path in ("/search", "/releases") for q in ("e", SECRET[:-1])]
    return [*screens, *searches, "/problems/absent", *map(html.unescape, problems), *below]


def served(exhibit, paths):
    responses = {path: exhibit.http.get(exhibit.url(path)) for path in paths}
    assert all(each.status_code < 500 for each in responses.values())
    return {p: (r.status_code, _CHANGES_BY_ITSELF.sub("", r.text)) for p, r in responses.items()}


def test_the_sweep_reaches_every_route(exhibit):
    router = web.UrlDispatcher()
    for routes in (*pages.ROUTES, *actions.ROUTES):
        router.add_routes(each for each in routes if each.method == "GET")
    paths = [URL(each).path for each in addresses(exhibit)]

    def is_reached(resource):
        info = resource.get_info()
        return any(
            info["pattern"].fullmatch(p) if "pattern" in info else p == info["path"] for p in paths
        )

    assert [each.canonical for each in router.resources() if not is_reached(each)] == []


def test_every_page_of_a_tenant_is_the_same_with_and_without_the_other_namespaces(exhibit):
    objects = list(large_fleet(Weather.TROUBLED, clusters=12, seed=44))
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
    paths = addresses(exhibit, (*_SUBJECTS, *_FOREIGN, "/sources/gitrepository/platform/config"))
    paths += [f"{path}?namespace=platform" for path in paths[:7]]

    alone = served(exhibit, paths)
    among_others = served(exhibit.put(*objects), paths)

    for path in paths:
        assert among_others[path] == alone[path], path
    assert {alone[path][0] for path in _FOREIGN} == {403}
    assert {alone[path][0] for path in _SUBJECTS} == {200}
    exhibit.limit_to(EVERYTHING)
    assert "observability" in exhibit.get("/fleet")


def test_no_value_patch_or_login_is_kept_or_served(exhibit):
    objects = list(large_fleet(Weather.TROUBLED, clusters=12, seed=44))
    for body in objects:
        _plant_secrets(body)
    view = View(exhibit.put(*objects).store, EVERYTHING)

    kept = [view.whole(each.ref).body for k in CUSTOM_KINDS.values() for each in view.objects(k)]
    assert len(kept) == len(objects)
    assert SECRET not in json.dumps(kept)
    assert [
        p for p, (_, text) in served(exhibit, addresses(exhibit)).items() if SECRET in text
    ] == []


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
