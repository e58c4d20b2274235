"""The console in the hub's chart: what is rendered, and a team that uses it with real RBAC."""

import base64
import contextlib
import json
from datetime import UTC, datetime

import pytest

from helmspoke_cli.console.fleet import answers, feed, rights
from helmspoke_cli.console.server import serving
from helmspoke_cli.console.settings import ConsoleSettings, TeamSettings
from helmspoke_cli.console.web import live
from helmspoke_core.api.kinds import LEASE, Key
from helmspoke_sandbox.shipped import MANIFESTS
from tests.console.forms import fields_of, words_of
from tests.console.reading import Part
from tests.console.serving import in_background
from tests.console.signing_in import Visitor, account_kubeconfig, bind, running_provider, ui
from tests.console.sweeping import every_request, served, subjects_in, those_with
from tests.harness import ECHO, chart_files, eventually, objects_in, run
from tests.sets.support import on_hub

OIDC = {"issuer": "https://provider.example", "clientId": "console"}
ENABLED = {"enabled": True, "url": "https://console.example/", "oidc": OIDC}
FLEET = ("helmreleases", "helmreleasesets", "buckets")
FLEET += ("gitrepositories", "helmrepositories", "ocirepositories")


def template(console, namespace="hub", **values):
    text = json.dumps({"console": console, **values})
    return run(
        "helm", "template", MANIFESTS / "hub", "-n", namespace, "-f-", stdin=text, check=False
    )


def parts(console, **options):
    """The console's objects, and the hub's."""
    done = template(console, **options)
    assert done.returncode == 0, done.stderr
    objects = objects_in(done.stdout)
    own = [each for each in objects if "helmspoke-console" in each["metadata"]["name"]]
    return own, [each for each in objects if each not in own]


def rights_in(objects):
    """What the roles allow, as namespace, resource, verb and names."""
    return {
        (role["metadata"].get("namespace"), resource, verb, *rule.get("resourceNames", ()))
        for role in objects
        for rule in role.get("rules", ())
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]


def test_the_console_is_off_by_default_and_adds_to_the_hub_without_being_part_of_it(tools):
    nothing, hub = parts({})
    oidc = OIDC | {"clientSecretName": "client", "caConfigMapName": "ca", "groupsPrefix": ""}
    values = ENABLED | {"oidc": oidc, "ingress": {"enabled": True}}
    objects, rest = parts(values)
    own = {each["kind"]: each for each in objects}
    assert (nothing, rest) == ([], hub)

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


@pytest.mark.parametrize("watched", [[], ["shop", "data"], ["shop", "hub"]], ids=str)
def test_its_account_only_reads_the_watched_namespaces_and_impersonates(tools, watched):
    values = ENABLED | {"impersonation": {"groups": ["oidc:shop"]}}
    own, _ = parts(values, watchNamespaces=watched)

    read = {(None, "targetclusters"), *((n, each) for n in watched or [None] for each in FLEET)}
    assert rights_in(own) == {
        *((*each, verb) for each in read for verb in ("list", "watch")),
        *(("hub", "leases", verb, "helmspoke-hub") for verb in ("get", "list")),
        (None, "users", "impersonate"),
        (None, "groups", "impersonate", "oidc:shop"),
    }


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
def chart_s_account(fleet, console, **values):
    """The chart's account with its rights. It gives a kubeconfig, and the objects that are left."""
    own, _ = parts(console, namespace=fleet.namespace, **values)
    rest = [each for each in own if each["kind"] in ("Deployment", "Service")]
    try:
        for each in own:
            if each not in rest:
                fleet.hub.within(each["metadata"].get("namespace", fleet.namespace)).apply(each)
        yield account_kubeconfig(fleet, "helmspoke-console"), rest
    finally:
        for kind in ("ClusterRoleBinding", "ClusterRole"):
            fleet.hub.delete(kind, f"helmspoke-console:{fleet.namespace}")


@contextlib.contextmanager
def as_the_chart_runs_it(fleet, console, **values):
    """The command of the chart's container, with the chart's account, on a port of loopback."""
    with chart_s_account(fleet, console, **values) as (account, rest):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": rest})
        fleet.hub.kubectl("apply", "--dry-run=server", "-f-", stdin=listed)
        (deployment,) = (each for each in rest if each["kind"] == "Deployment")
        _, *flags = pod_of(deployment)["containers"][0]["args"]
        flags = [each for each in flags if not each.startswith(("--listen=", "--public-url="))]
        with ui(*flags, "--listen=127.0.0.1:0", "--kubeconfig", account, env=fleet.hub.env) as it:
            yield it


@pytest.mark.concurrent
def test_a_team_s_user_signs_in_sees_one_namespace_and_acts_in_their_own_name(fleet, browser):
    other, group = fleet.new_namespace(), f"team-{fleet.namespace}"
    web = fleet.release("web", values={"colour": "red"})
    other.release("payroll", suspend=True)
    bind(fleet, "helmspoke-editor", kind="Group", name=f"oidc:{group}")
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
            watchNamespaces=[fleet.namespace, other.namespace],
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


@pytest.fixture
def hurried(monkeypatch):
    """A console in this process asks again, and beats, without its usual pauses."""
    monkeypatch.setattr(answers, "FRESH_SECONDS", 0.5)
    monkeypatch.setattr(rights, "_REUSE_SECONDS", 0.1)
    monkeypatch.setattr(feed, "LEADER_SECONDS", 0.2)
    monkeypatch.setattr(live, "BEAT_SECONDS", 0.1)


@contextlib.contextmanager
def signed_in(fleet, *subjects):
    """A visitor for each, at a console with the chart's account, which reads every namespace."""
    with running_provider() as provider, chart_s_account(fleet, ENABLED) as (account, _):
        team = TeamSettings(oidc_issuer=provider.url, oidc_client_id="console")
        settings = ConsoleSettings(kubeconfig=account, listen="127.0.0.1:0", team=team)
        with in_background(serving(settings)) as (address, _):
            visitors = [Visitor(address.removesuffix("/")) for _ in subjects]
            for visitor, subject in zip(visitors, subjects, strict=True):
                visitor.sign_in(subject)
            yield visitors


@pytest.mark.concurrent
def test_a_team_s_user_who_confirms_twice_acts_once(fleet):
    fleet.source("GitRepository", "config", url="https://git.example/a")
    bind(fleet, "helmspoke-editor", kind="User", name=f"oidc:{fleet.namespace}@example.com")
    path = f"/sources/gitrepository/{fleet.namespace}/config/suspend"

    with signed_in(fleet, f"{fleet.namespace}@example.com") as (editor,):
        question = eventually(lambda: (page := editor.ask(path)).ok and page.text)
        form = fields_of(question) | {"csrf": editor.csrf_token()}
        answers = [words_of(editor.ask(path, "POST", data=form).text) for _ in range(2)]

    assert ["not carried out again" in each for each in answers] == [False, True]
    assert fleet.hub.get("GitRepository", "config")["spec"]["suspend"]


def events_of(stream):
    lines = stream.iter_lines(decode_unicode=True)
    return (line.removeprefix("event: ") for line in lines if line.startswith("event: "))


def stamp_of(visitor):
    return visitor.ask("/none").text.split('data-stamp="')[1].split('"')[0]


def lease(fleet, holder):
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    spec = {"holderIdentity": holder, "acquireTime": now, "renewTime": now}
    key = Key(fleet.namespace, "helmspoke-hub")
    fleet.hub.apply(LEASE.body(key, spec=spec | {"leaseDurationSeconds": 600}))


@pytest.mark.concurrent
@pytest.mark.usefixtures("hurried")
def test_one_namespace_shows_nothing_of_another_nor_a_secret_until_the_right_is_revoked(fleet):
    other, secret = fleet.new_namespace(), "planted-secret"
    tenant, neighbour = (f"{each.namespace}@example.com" for each in (fleet, other))
    bind(fleet, "helmspoke-editor", kind="User", name=f"oidc:{tenant}")
    bind(other, "helmspoke-viewer", kind="User", name=f"oidc:{neighbour}")
    lease(fleet, "a leader")
    fleet.hub.secret("login", {"value": f"{secret}-1"})
    login = "{kind: Secret, apiVersion: v1, metadata: {name: a}, stringData: {a: {{ .Values.a }} }}"
    chart = fleet.chart(chart_files(ECHO | {"login.yaml": login}), via="http", interval="1h")
    web = fleet.release("web", chart=chart, valuesFrom=[on_hub("Secret", "login", "a")])
    broken = fleet.release("broken", valuesFrom=[on_hub("Secret", "login", "broken")])
    payroll = other.release("payroll", dependsOn=[{"name": "broken", "namespace": fleet.namespace}])
    other.source("GitRepository", "payroll", url="https://git.example/a")

    with signed_in(fleet, tenant, neighbour) as (user, neighbour):
        web.ready().patch(suspend=True).ready()
        broken.wait("InstallFailed")
        fleet.hub.secret("login", {"value": f"{secret}-2"})  # So the plan has a change in it.
        eventually(lambda: "payroll" in neighbour.ask("/releases").text)
        eventually(lambda: "InstallFailed" in user.ask("/releases").text)

        subjects = [*subjects_in(fleet.namespace, "web", "web", "echo"), "/clusters/east"]
        subjects.append(f"/releases/{fleet.namespace}/broken")
        queries = ("q=pay", f"namespace={fleet.namespace}")
        requests = every_request(subjects, queries, user.ask("/").text)
        own = served(user, requests)
        for word in (
            "payroll",
            other.namespace,
            secret,
            base64.b64encode(b"planted-secr").decode(),
        ):
            assert those_with(word, own) == []
        plan = Part(own["POST", f"/releases/{fleet.namespace}/web/plan"][1], None)
        assert "Secret" in plan and "ConfigMap" in plan
        assert "redacted" in own["GET", f"/releases/{fleet.namespace}/broken"][1]
        foreign = subjects_in(other.namespace, "payroll", "payroll", "payroll")
        requests = every_request([*foreign, "/clusters/east"], (), "")
        refused = served(user, [each for each in requests if "payroll" in each[1]])
        assert {status for status, _ in refused.values()} == {403}

        broken.delete().gone()
        eventually(lambda: "broken" not in user.ask("/releases").text)
        with user.ask("/events", stream=True) as stream:
            events, before = events_of(stream), stamp_of(user)
            assert next(events) == "hello"
            payroll.delete()
            eventually(lambda: next(events) and "payroll" not in neighbour.ask("/releases").text)
            assert [next(events), next(events), stamp_of(user)] == ["beat", "beat", before]

            fleet.hub.delete("RoleBinding", "helmspoke-editor")
            eventually(lambda: next(events) == "change")
        eventually(lambda: user.ask(f"/releases/{fleet.namespace}/web").status_code == 403)

        lease(fleet, "")
        eventually(lambda: "Not live. No hub is running" in Part(neighbour.ask("/sources").text))
        lease(fleet, "another leader")
        eventually(lambda: "Not live" not in Part(neighbour.ask("/sources").text))
