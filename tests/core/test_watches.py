"""The list-and-watch loop, against a real API server. `tests/faults` covers its failures."""

import asyncio

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE, SECRET
from helmspoke_core.fleet.changes import watch_objects
from helmspoke_core.kube.client import KubeError, connect
from helmspoke_core.kube.watch import follow
from helmspoke_core.service import background


class Resumptions:
    """A real client that tells the version from which each watch starts."""

    def __init__(self, kube):
        self.kube = kube
        self.versions = asyncio.Queue()

    def watch(self, kind, namespace, since, **options):
        self.versions.put_nowait(int(since))
        return self.kube.watch(kind, namespace, since, **options)


async def test_a_quiet_watch_resumes_from_its_bookmark_with_no_new_list(fleet):
    lists, changes = [], []
    async with connect(fleet.east.kubeconfig, watch_seconds=4) as kube, background() as start:

        async def relist():
            lists.append(await kube.request("GET", SECRET.path(fleet.namespace)))
            return lists[-1]["metadata"]["resourceVersion"]

        def changed(*event):
            changes.append(event)

        spy = Resumptions(kube)
        start(follow(spy, SECRET, fleet.namespace, relist=relist, changed=changed))
        await spy.versions.get()
        unseen = fleet.new_namespace().east.secret("elsewhere", {})

        async with asyncio.timeout(60):
            while await spy.versions.get() < int(unseen["metadata"]["resourceVersion"]):
                pass

    assert (len(lists), changes) == (1, [])


async def test_a_clients_watch_gives_up_quietly_after_five_refusals(fleet, caplog):
    fleet.hub.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "nobody"}})
    async with connect(fleet.sandbox.account_kubeconfig("hub", fleet.namespace, "nobody")) as kube:
        with pytest.raises(KubeError, match="forbidden"):
            await anext(watch_objects(kube, [], [HELM_RELEASE], fleet.namespace))

        assert kube.answers["GET", 403] == 5
    assert "listing" not in caplog.text
