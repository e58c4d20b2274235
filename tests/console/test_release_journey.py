"""A release and its cluster on the sandbox."""

import base64
import contextlib
import http.client

import pytest

from helmspoke_core.api.names import RELEASE_LABEL
from tests.console.serving import console_on
from tests.harness import eventually

pytestmark = pytest.mark.concurrent

PASSWORD = "correct-horse-battery"
LOGIN = {"kind": "Secret", "name": "login", "valuesKey": "password", "targetPath": "password"}
MARKUP = "<img id=planted src=x><b>no disk</b>"
RBAC = "rbac.authorization.k8s.io/v1"


def test_a_user_follows_a_wait_to_its_cause_and_then_looks_into_a_release(fleet, console, browser):
    def has_no_secret():
        page = browser.driver.page_source
        return PASSWORD not in page and base64.b64encode(PASSWORD.encode()).decode() not in page

    def refresh(part):
        """A click does nothing while the part is being read."""
        browser.find(f"{part}:not([aria-busy], [data-outdated]) [data-reload]")
        return browser.click("Refresh", within=part)

    fleet.east.secret("login", {"password": PASSWORD})
    config = fleet.git("config", {"values.yaml": "workload: ready\noutput: {host: db}"})
    db = fleet.release(
        "db",
        values={"broken": MARKUP},
        valuesRef=[config.ref],
        valuesFrom=[LOGIN, {"kind": "ConfigMap", "name": "spare", "optional": True}],
        produces=[{"kind": "ConfigMap", "name": "db-output"}],
    )
    output = {"kind": "HelmRelease", "name": "db", "output": "db-output", "valuesKey": "host"}
    web = fleet.release("web", "west", valuesFrom=[output | {"targetPath": "host"}])

    # The chain leads to the other cluster, and clears by itself.
    browser.open(console.url(f"/releases/{fleet.namespace}/web"))
    browser.sees("web on west DependencyNotReady", "db on east InstallFailed", within="#why")
    browser.sees(MARKUP, f"helmspoke reconcile -n {fleet.namespace} db", within="#why .cause")
    browser.sees("Nothing is installed yet", within="#live")
    assert not browser.run("return document.getElementById('planted')")
    db.patch(values={"broken": None})
    browser.sees("ConfigMap web Current", within="#objects").no_longer_sees("Why it is")
    # The hub records an Event after the status, so the page may have read them too early.
    eventually(lambda: any(each["reason"] == "InstallSucceeded" for each in web.events()))
    refresh("#events").sees("InstallSucceeded", "DependencyNotReady", within="#events")

    browser.click("db", within="#dependencies").sees("Deployment db Current", within="#objects")
    browser.sees("1 Deployed 1.0.0 Install", within="#history")
    browser.sees("config GitRepository main@", within="#sources")
    browser.sees("values.yaml output.host workload", "key password password", within="#origins")
    browser.sees("spare", within="#skipped").sees("Synced", "Read by web", within="#outputs")
    browser.sees(MARKUP, within="#events")

    # The snapshot is taken again when the workload fails, and on request.
    fleet.east.set_outcome("db", "fail")
    [pod] = (each["metadata"] for each in fleet.east.list("Pod", "release=db"))
    browser.sees("Why it is degraded").sees("Deployment db Failed", within="#objects")
    browser.sees(pod["name"], "CrashLoopBackOff", within="#pods")
    about = {"kind": "Pod"} | {name: pod[name] for name in ("name", "namespace", "uid")}
    fleet.east.create(
        {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "login"}, "type": "Warning"}
        | {"involvedObject": about, "reason": "Denied", "message": f"{MARKUP} for {PASSWORD}"}
    )
    refresh("#snapshot").sees(f"Denied: {MARKUP} for", within="#live-events")
    assert browser.run("return document.activeElement.textContent") == "Refresh"
    assert has_no_secret()

    browser.click("east", within="#heading").sees("Connected", "Helm v4", within=".side")
    browser.sees("Degraded 1", "db Degraded", within="#releases")
    assert has_no_secret()
    eventually(lambda: not fleet.hub.list("ReleaseInspection"))

    # A source has no status, so only its releases can tell that it fails.
    fleet.hub.patch("GitRepository", "config", {"spec": {"ref": {"branch": "absent"}}})
    browser.click("db", within="#releases").click("config", within="#sources")
    browser.sees("Fails for 1 release", "absent", within="#errors")


def unanswered(fleet):
    """The address of a release that belongs to no installation, so that no hub answers."""
    fleet.release("web", metadata={"labels": {RELEASE_LABEL: "nobody"}})
    return f"/releases/{fleet.namespace}/web"


def shown(console, path):
    return eventually(lambda: "Live objects" in (page := console.get(path)) and page)


def test_an_inspection_is_deleted_when_the_browser_goes_away(fleet, console):
    path = unanswered(fleet)
    headers = {
        "X-CSRF-Token": shown(console, path).split('"csrf-token" content="')[1].split('"')[0],
        "Origin": str(console.origin),
        "Cookie": "; ".join(map("=".join, console.http.cookies.items())),
    }
    assert fleet.hub.list("ReleaseInspection") == []

    with contextlib.closing(http.client.HTTPConnection(console.origin.authority)) as connection:
        connection.request("POST", f"{path}/snapshot", headers=headers)
        eventually(lambda: fleet.hub.list("ReleaseInspection"))

    # Left to itself, the console would give up after 30 seconds, and the hub later still.
    eventually(lambda: not fleet.hub.list("ReleaseInspection"), timeout=20)


def test_a_user_without_the_rights_to_objects_and_events_is_told_which_to_ask_for(fleet):
    path, named = unanswered(fleet), {"metadata": {"name": "dev"}}
    verbs = ["get", "list", "watch"]
    reads = {"apiGroups": ["helmspoke.io"], "resources": ["helmreleases"], "verbs": verbs}
    account = {"kind": "ServiceAccount", "name": "dev", "namespace": fleet.namespace}
    binding = {"subjects": [account], "roleRef": {"kind": "Role", "name": "dev"}}
    fleet.hub.create({"apiVersion": "v1", "kind": "ServiceAccount"} | named)
    fleet.hub.create({"apiVersion": RBAC, "kind": "Role", "rules": [reads]} | named)
    fleet.hub.create({"apiVersion": RBAC, "kind": "RoleBinding"} | named | binding)
    kubeconfig = fleet.sandbox.account_kubeconfig("hub", fleet.namespace, "dev")

    with console_on(kubeconfig, namespaces=(fleet.namespace,)) as console:
        shown(console, path)

        assert "create, get and delete ReleaseInspections" in console.post(f"{path}/snapshot")
        assert "You may not list Events" in console.post(f"{path}/events")
