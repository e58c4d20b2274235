"""The console in the hub's chart: what is rendered, and a team that uses it in a browser."""

import contextlib
import json

import pytest

from helmspoke_sandbox.shipped import MANIFESTS
from tests.console.signing_in import Visitor, running_provider, ui
from tests.harness import eventually, objects_in, run

OIDC = {"issuer": "https://provider.example", "clientId": "console"}
ENABLED = {"enabled": True, "url": "https://console.example/", "oidc": OIDC}
RBAC = "rbac.authorization.k8s.io"


def template(console, namespace="hub", **values):
    text = json.dumps({"console": console, **values})
    return run(
        "helm", "template", MANIFESTS / "hub", "-n", namespace, "-f-", stdin=text, check=False
    )


def parts(console, **options):
    """The console's objects by kind, and the hub's."""
    done = template(console, **options)
    assert done.returncode == 0, done.stderr
    objects = objects_in(done.stdout)
    own = [each for each in objects if "helmspoke-console" in each["metadata"]["name"]]
    return {each["kind"]: each for each in own}, [each for each in objects if each not in own]


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]


def test_the_console_is_off_by_default_and_adds_to_the_hub_without_being_part_of_it(tools):
    nothing, hub = parts({})
    oidc = OIDC | {"clientSecretName": "client", "caConfigMapName": "ca", "groupsPrefix": ""}
    values = ENABLED | {"oidc": oidc, "ingress": {"enabled": True}}
    own, rest = parts(values)
    assert (nothing, rest) == ({}, hub)

    labels = own["Deployment"]["spec"]["template"]["metadata"]["labels"].items()
    for each in (*hub, own["Service"]):
        if selector := each.get("spec", {}).get("selector"):
            matches = selector.get("matchLabels", selector).items() <= labels
            assert matches == (each is own["Service"])
    pod = pod_of(own["Deployment"])
    (hubs,) = (pod_of(each) for each in hub if each["kind"] == "Deployment")
    (container,) = pod["containers"]
    assert pod["securityContext"] == hubs["securityContext"]
    assert container["securityContext"] == hubs["containers"][0]["securityContext"]
    flags = dict(each.split("=", 1) for each in container["args"][1:])
    assert (flags["--public-url"], flags["--oidc-groups-prefix"]) == (
        "https://console.example",
        "-",
    )
    mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
    assert flags["--oidc-client-secret-file"] == f"{mounts['client']}/clientSecret"
    assert flags["--oidc-ca-file"] == f"{mounts['provider']}/ca.crt"
    assert own["Ingress"]["spec"]["tls"] == [{"hosts": ["console.example"]}]
    rules = own["ClusterRole"]["rules"]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"list", "watch", "impersonate"}
    core = [name for rule in rules if rule["apiGroups"] == [""] for name in rule["resources"]]
    assert core == ["users", "groups"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"url": ""}, "console.url is required"),
        ({"oidc": {}}, "console.oidc.issuer is required"),
        ({"oidc": OIDC | {"clientId": ""}}, "redirect URI https://console.example/auth/callback"),
        ({"impersonation": {"groups": ["system:masters"]}}, "/console/impersonation/groups"),
    ],
)
def test_the_chart_names_a_value_that_is_missing_or_unsafe(tools, changes, words):
    assert words in template(ENABLED | changes).stderr


@contextlib.contextmanager
def as_the_chart_runs_it(fleet, values):
    """The chart's account and rights, and its container's command, on a port of loopback."""
    own, _ = parts(values, namespace=fleet.namespace)
    for kind in ("ServiceAccount", "ClusterRole", "ClusterRoleBinding"):
        fleet.hub.apply(own.pop(kind))
    try:
        rest = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(own.values())})
        fleet.hub.kubectl("apply", "--dry-run=server", "-f-", stdin=rest)
        account = fleet.sandbox.account_kubeconfig("hub", fleet.namespace, "helmspoke-console")
        _, *flags = pod_of(own["Deployment"])["containers"][0]["args"]
        flags = [each for each in flags if not each.startswith(("--listen=", "--public-url="))]
        with ui(*flags, "--listen=127.0.0.1:0", "--kubeconfig", account, env=fleet.hub.env) as it:
            yield it
    finally:
        for kind in ("ClusterRoleBinding", "ClusterRole"):
            fleet.hub.delete(kind, f"helmspoke-console:{fleet.namespace}")


def bind(fleet, role, group):
    fleet.hub.create(
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": role},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": group}],
        }
    )


@pytest.mark.concurrent
def test_a_team_s_user_signs_in_sees_one_namespace_and_acts_in_their_own_name(fleet, browser):
    other, group = fleet.new_namespace(), f"team-{fleet.namespace}"
    web = fleet.release("web", values={"colour": "red"})
    other.release("payroll", suspend=True)
    bind(fleet, "helmspoke-editor", f"oidc:{group}")
    many = [f"team-{number}" for number in range(300)]
    impersonation = {
        "users": ["oidc:editor@example.com"],
        "groups": [f"oidc:{each}" for each in (*many, group)],
    }
    with (
        running_provider("127.0.0.2") as provider,  # To a browser, that is another site.
        as_the_chart_runs_it(
            fleet,
            ENABLED | {"oidc": OIDC | {"issuer": provider.url}, "impersonation": impersonation},
        ) as process,
    ):
        groups = [*many, group, "system:masters"]
        provider.knows("editor", email="editor@example.com", groups=groups)
        web.ready().patch(values={"colour": "blue"}).echoes({"colour": "blue"}).ready()
        origin = process.stdout.readline().strip().removesuffix("/")
        eventually(lambda: Visitor(origin).ask("/readyz").ok)
        unlisted = Visitor(origin).sign_in("unlisted@example.com")
        assert "may not act as oidc:unlisted@example.com" in unlisted.text

        browser.open(f"{origin}/releases", live=False).find("[name=sub]").send_keys("editor")
        browser.click("Authorize").sees("web")
        assert browser.address == f"{origin}/releases"
        assert "payroll" not in browser.run("return document.documentElement.outerHTML")
        browser.open(f"{origin}/releases/{other.namespace}/payroll").sees("You may not read")

        browser.open(f"{origin}/releases/{fleet.namespace}/web").click("Roll back")
        browser.sees("helmspoke rollback", within="#question").click("Roll back", "#question")
        web.echoes({"colour": "red"})
        by = web.get()["metadata"]["annotations"]["helmspoke.io/rollbackBy"]
        assert by == "oidc:editor@example.com"

        browser.open(f"{origin}/").click("O", ".menu").click("Sign out", ".menu")
        browser.sees("You have signed out").click("Sign in").sees("Authorize")
        process.terminate()
        log = [json.loads(line) for line in process.stdout]
    posts = {each["path"]: each["user"] for each in log if each["message"] == "POST"}
    assert posts[f"/releases/{fleet.namespace}/web/rollback"] == by
