"""What of an inspection leaves the agent, and what of a response the hub accepts."""

import json

import pytest

from helmspoke_agent.controller.inspect_request import for_the_hub
from helmspoke_agent.health.inspection import Sightings
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_cli.operate.inspection import release_to_inspect
from helmspoke_core.api.inspection import InspectedEvent, InspectedObject, InspectedPod
from helmspoke_core.api.kinds import HELM_RELEASE, RELEASE_INSPECTION, TARGET_CLUSTER, Key
from helmspoke_core.faults import Fault, UserError
from helmspoke_core.fleet.reader import blocker_chain
from helmspoke_core.inspection import MAX_RESPONSE_BYTES
from helmspoke_hub.inspections.controller import answer, result_in
from tests.cli.hub_objects import NOON, Cached, member, release_set
from tests.harness.hub_state import CHART, FilledHub

SECRET = "correct-horse-battery"


def sightings(count, text):
    """The last of each list is the only one that is in trouble."""
    found = Sightings()
    for number in range(count):
        name, bad = f"{number:04}{text}", number == count - 1
        health, type_ = ("Failed", "Warning") if bad else ("Current", "Normal")
        counts = {"containers": 1, "ready": 0, "restarts": 0, "created": NOON}
        found.objects += [InspectedObject(kind=text, name=name, health=health, message=text)]
        found.pods += [
            InspectedPod(
                namespace=text, name=name, owner=text, phase=text, message=text * bad, **counts
            )
        ]
        found.events += [
            InspectedEvent(
                about=name, type=type_, reason=text, message=text, count=1, last_seen=NOON
            )
        ]
    return found


@pytest.mark.parametrize(
    "text", ["short", "\x01" * 4000, "😀" * 4000], ids=["a", "escapes", "wide"]
)
async def test_a_response_is_bounded_and_keeps_what_is_wrong(text):
    response = (await for_the_hub(sightings(300, text), 1, [Secrets()])).model_dump_json().encode()

    result = result_in(response, "east")
    assert len(response) <= MAX_RESPONSE_BYTES
    firsts = (result.objects[0].name, result.pods[0].name, result.events[0].about)
    assert [name[:4] for name in firsts] == ["0299"] * 3
    assert f"{300 - len(result.pods)} of 300 Pods are not shown" in result.notes


@pytest.mark.parametrize("before", [0, 480, 485])
async def test_no_field_has_a_secret_or_the_part_of_one_before_a_cut(before):
    secrets = Secrets()
    await secrets.learn("values", [SECRET.encode()])

    response = await for_the_hub(
        sightings(50, f"{'. ' * (before // 2)}{SECRET} and more"), 1, [secrets]
    )

    assert "correct" not in response.model_dump_json()
    assert all(event.about[:4].isdigit() for event in response.result.events)


OBJECT = {"kind": "Pod", "name": "web", "health": "Current"}
EVENT = {"about": "Pod/web", "type": "Normal", "reason": "Pulled", "count": 1, "lastSeen": NOON}
REFUSAL = {"type": "Ready", "status": "False", "reason": "InspectionRefused", "message": "No"}


@pytest.mark.parametrize(
    ("response", "reason", "message"),
    [
        ("not a response", "ReconcileError", "invalid"),
        ({}, "ReconcileError", "invalid"),
        ({"result": {"objects": [OBJECT] * 101}}, "ReconcileError", "invalid"),
        ({"result": {"events": [EVENT | {"lastSeen": "soon"}]}}, "ReconcileError", "invalid"),
        ({"result": {"events": [EVENT | {"count": 2**70}]}}, "ReconcileError", "invalid"),
        ({"refusal": REFUSAL}, "InspectionRefused", "No"),
        ({"refusal": REFUSAL | {"reason": "not one word"}}, "ReconcileError", "No"),
    ],
)
def test_the_hub_stores_no_response_that_is_invalid(response, reason, message):
    with pytest.raises(Fault, match=message) as raised:
        result_in(json.dumps(response).encode(), "east")

    assert raised.value.reason == reason


async def inspected(subject, *children):
    reader = Cached([subject, *children])
    return (await release_to_inspect(reader, await blocker_chain(reader, subject))).cluster


async def test_of_a_set_the_release_that_has_failed_is_inspected():
    east, west = member("web", "east"), member("web", "west")
    restarts = [{"cluster": "west", "reason": "Degraded"}]

    assert (
        await inspected(release_set(reason="RolloutFailed", failures=restarts), east, west)
        == "west"
    )
    degraded = member("web", "west", health="Degraded")
    assert await inspected(release_set(reason="Soaking"), east, degraded) == "west"
    with pytest.raises(UserError, match="helmspoke why -n apps web-east --live"):
        await inspected(release_set(), east, west)


@pytest.mark.parametrize(
    ("cluster", "reason", "remedy"),
    [
        ("old", "AgentTooOld", "upgrade the agent"),
        ("closed", "AccessDenied", "spec.access"),
        ("nowhere", "ClusterNotFound", "helmspoke cluster add nowhere"),
    ],
)
async def test_an_agent_that_cannot_or_may_not_answer_is_not_asked(cluster, reason, remedy):
    hub = FilledHub("old", "closed")
    hub.connect("old", capabilities=())
    hub.put(TARGET_CLUSTER, "closed", {"access": [{"namespace": "others"}]})
    hub.put(HELM_RELEASE, "web", {"cluster": cluster, "chart": CHART})
    body = RELEASE_INSPECTION.body(Key("apps", "why"), spec={"release": "web"})

    [ready] = (await answer(hub.state, body))["conditions"]

    assert (ready["status"], ready["reason"]) == ("False", reason)
    assert remedy in ready["message"]
