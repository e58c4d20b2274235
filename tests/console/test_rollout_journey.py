"""A rollout and its plans on the sandbox, in the browser."""

import base64
import hashlib
from datetime import UTC, datetime

import pytest

from helmspoke_cli.operate.questions import ANSWER_SECONDS
from helmspoke_core.api.names import RELEASE_LABEL
from tests.console.serving import console_on
from tests.harness import chart_files, eventually
from tests.sets.support import on_hub
from tests.trust.test_roles import person

pytestmark = pytest.mark.concurrent

OLD_PASSWORD, NEW_PASSWORD = "first-9c1d77e0", "second-5be2a4f1"
TEMPLATES = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  colour: {{ .Values.colour }}
  login: "app:{{ .Values.password }}"
  digest: {{ sha256sum .Values.password | quote }}
---
apiVersion: v1
kind: Secret
metadata: {name: own}
stringData: {password: {{ .Values.password | quote }}, token: "token-of-{{ .Values.colour }}"}
"""
ASK_FOR = """
const token = document.querySelector("meta[name=csrf-token]").content;
fetch(arguments[0], { method: "POST", headers: { "X-CSRF-Token": token } });
"""


def forms_of(*secrets):
    for secret in map(str.encode, secrets):
        yield from (secret.decode(), base64.b64encode(secret).decode())
        yield hashlib.sha256(secret).hexdigest()


def approve(web, wave):
    spec = {"set": web.name, "wave": wave, "revision": web.status["revision"], "by": "admin"}
    body = {"apiVersion": "helmspoke.io/v1", "kind": "Approval", "spec": spec}
    web.fleet.hub.create(body | {"metadata": {"generateName": "approval-"}})


def test_a_change_waits_at_a_gate_with_its_plan_and_no_secret_then_moves_on_live(
    fleet, sets, console, browser
):
    sets.join("east", ring="canary")
    sets.join("west", "north")
    fleet.hub.secret("db", {"value": OLD_PASSWORD})
    template = {"values": {"colour": "red"}, "valuesFrom": [on_hub("Secret", "db", "password")]}
    web = sets.create("web", template, fleet.chart(chart_files({"all.yaml": TEMPLATES}))).ready()
    prod = {"name": "prod", "clusterSelector": {}, "approval": "Manual"}
    closed = {"schedule": f"0 {(datetime.now(UTC).hour + 12) % 24} * * *", "duration": "1h"}

    def rollout(soak, **gates):
        return {"waves": [*sets.canary(soak)["waves"], prod | gates]}

    browser.open(console.url(f"/sets/{fleet.namespace}/web")).sees("3 of 3", within="#waves")
    web.patch(paused=True).ready()
    fleet.hub.secret("db", {"value": NEW_PASSWORD})
    web.patch(rollout=rollout("1h")).edit(values={"colour": "blue"})
    browser.sees("What resuming would change", "3 clusters get this", within="#waiting")

    web.patch(paused=False)
    browser.sees("Soaking", "Soak of 1h ends in 59m", within="#wave-canary")

    web.patch(rollout=rollout("0s", windows=[closed]))
    browser.sees("Awaiting approval", "0 of 2 updated", "Approve", within="#wave-prod")
    browser.sees("2 clusters get this", "north, west", "data.colour: red -> blue", within="#plan")
    browser.sees("data.login: (sensitive)", "/own would be updated", "data.token", within="#plan")
    served = browser.run("return document.documentElement.outerHTML")
    hidden = forms_of(OLD_PASSWORD, NEW_PASSWORD, "token-of-red", "token-of-blue")
    assert [each for each in hidden if each in served] == []
    assert not fleet.hub.list("ReleasePlan")

    browser.click("/settings", within="#plan").no_longer_sees("data.colour", within="#plan")
    web.child("east").patch(suspend=True)
    browser.sees("1 suspended", within="#wave-canary").sees("data.token", within="#plan")
    assert "data.colour" not in browser.text("#plan"), "the refresh has planned again"

    web.child("east").patch(suspend=False)
    approve(web, "prod")
    browser.sees("Awaiting window", "Approved by admin", "Window opens in 1", within="#wave-prod")

    web.patch(rollout=rollout("0s"))
    browser.sees("Done", "2 of 2 updated", "Approved by admin", within="#wave-prod")
    browser.sees("Succeeded", "values.colour", "admin approved prod", within="#entry-2")
    browser.sees("Roll back", within="#entry-1").no_longer_sees("What would change")

    web.edit(values={"colour": "[unclosed"})
    browser.sees("Stopped", "1 failed", "east", within="#wave-canary")
    browser.sees("Pending", within="#wave-prod").sees("Failed", within="#entry-3")


def test_a_release_plan_is_deleted_if_the_browser_goes_away(fleet, console, browser):
    """No hub answers for this label, so the plan would stay for `ANSWER_SECONDS`."""
    fleet.release("web", "east", metadata={"labels": {RELEASE_LABEL: "nobody"}})
    page = f"/releases/{fleet.namespace}/web"
    browser.open(console.url(page)).sees("NotObserved")

    browser.run(ASK_FOR, f"{page}/plan")
    eventually(lambda: fleet.hub.list("ReleasePlan"))
    browser.open("about:blank", live=False)

    eventually(lambda: not fleet.hub.list("ReleasePlan"), timeout=ANSWER_SECONDS / 2)


def test_a_plan_is_made_with_the_users_own_rights(fleet):
    fleet.release("web", "east", metadata={"labels": {RELEASE_LABEL: "nobody"}})
    kubeconfig = person(fleet, "viewer", "viewer").kubeconfig
    page = f"/releases/{fleet.namespace}/web"

    with console_on(kubeconfig, namespaces=(fleet.namespace,)) as console:
        eventually(lambda: "NotObserved" in console.get(page))
        answer = console.post(f"{page}/plan")

    assert "ClusterRole helmspoke-planner" in answer and "data-reload" in answer
