"""The Kubernetes client waits when it is told to, and survives whatever a gateway answers."""

import asyncio
import itertools
import json

import pytest

from helmspoke_core.api.kinds import SECRET
from helmspoke_core.kube.client import KubeError, connect
from helmspoke_core.kube.watch import follow, version_now
from tests.networks.support import kubeconfig
from tests.sources.servers import Reply

EMPTY_LIST = b'{"metadata": {"resourceVersion": "1"}, "items": []}'


@pytest.fixture
async def kube(gateway, ca, tmp_path):
    cluster = {"server": gateway.url, **ca.trust}
    async with connect(kubeconfig(tmp_path / "config", cluster, {"token": "a"})) as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    """The seconds of each `asyncio.sleep`, which returns at once."""
    asked, sleep = [], asyncio.sleep

    async def note(seconds):
        asked.append(seconds)
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", note)
    return asked


@pytest.mark.parametrize(
    ("status", "retry_after", "refusals", "waits", "works"),
    [
        (429, "8", 4, [8] * 4, True),
        (503, "2", 1, [2], True),
        (429, "0", 1, [1], True),
        (429, "1", 11, [1] * 10, False),
        (429, "25", 3, [25] * 2, False),
        (429, "9" * 400, 1, [], False),
        (429, None, 3, [1, 1], False),
        (429, "soon", 1, [1], True),
        (503, None, 1, [], False),
        (403, "1", 1, [], False),
    ],
)
async def test_retry_after_is_honoured_within_limits(
    kube, gateway, pauses, status, retry_after, refusals, waits, works
):
    refusal = Reply(status, {"Retry-After": retry_after} if retry_after else {})
    gateway.rules.insert(0, lambda *_: len(gateway.requests) <= refusals and refusal)

    [result] = await asyncio.gather(kube.request("POST", "/api", {}), return_exceptions=True)

    assert pauses == waits
    assert result == {} if works else result.status == status


async def follow_until_second_list(kube, gateway, watch):
    gateway.rules.insert(
        0, lambda r, _: watch if "watch=" in r.path else Reply(200, {}, EMPTY_LIST)
    )
    lists = itertools.count(1)

    async def relist():
        if next(lists) == 2:
            raise StopAsyncIteration
        return await version_now(kube, SECRET, "")

    with pytest.raises(StopAsyncIteration):
        await follow(kube, SECRET, "", relist=relist, changed=pytest.fail)


@pytest.mark.parametrize(
    "line",
    [
        b"upstream connect error\n",
        b"<html>Sign in</html>",
        b'{"type": "ADDED", "obj',
        b"\xff\xfe\xfd\n",
        b"[]\n",
        b"null\n",
        b'{"message": "no route"}\n',
        b'{"type": "ADDED", "object": null}\n',
        b'{"type": "ADDED", "object": {"metadata": {"name": "a"}}}\n',
        b'{"type": "ERROR", "object": {"code": "x"}}\n',
    ],
)
async def test_a_line_that_is_not_an_event_leads_to_a_new_list(kube, gateway, pauses, line):
    await follow_until_second_list(kube, gateway, Reply(200, body=line))


async def test_a_watch_waits_as_long_as_it_is_told_to(kube, gateway, pauses):
    status = {"code": 429, "message": "Too many", "details": {"retryAfterSeconds": 20}}
    event = json.dumps({"type": "ERROR", "object": status}).encode()

    await follow_until_second_list(kube, gateway, Reply(200, body=event))
    await follow_until_second_list(kube, gateway, Reply(429, {"Retry-After": "120"}))

    assert pauses == [20, 120]


@pytest.mark.parametrize("body", [b"{}", b"[]", b"null", b'{"kind": "Status", "metadata": {}}'])
async def test_an_answer_that_is_not_a_list_is_not_taken_for_an_empty_one(kube, gateway, body):
    gateway.rules.insert(0, lambda *_: Reply(200, body=body))
    with pytest.raises(KubeError, match="check the address"):
        await kube.list(SECRET)
