"""A standby's warm caches: they spare a list, and never leave the new leader behind the old one."""

import asyncio
import contextlib
from datetime import UTC, datetime, timedelta

import pytest

from helmspoke_core.api.kinds import GIT_REPOSITORY, LEASE, Key
from helmspoke_core.api.sources import SOURCE_SPECS
from helmspoke_core.kube import cache, watch
from helmspoke_core.kube.cache import Cache
from helmspoke_core.kube.client import connect
from helmspoke_core.kube.election import Candidate
from helmspoke_core.service import background
from helmspoke_hub.state import handover

VERSIONS = {"HelmRelease": {"": 42}}
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def taken(lease, identity, seconds_later):
    """The Lease after its holder has released it, and `identity` has taken it."""
    candidate = Candidate(Key("hub", "lease"), identity, 12)
    if lease:
        spec = {"leaseTransitions": lease["spec"]["leaseTransitions"]}
        candidate.observe(lease | {"spec": spec}, 0)
    return candidate.next_write(0, NOON + timedelta(seconds=seconds_later)).body


def test_a_note_counts_only_for_the_very_next_leader():
    first = taken(None, "first", 0)
    assert handover.versions_in(first) == {}
    first["metadata"]["annotations"] = handover.note_for(first, VERSIONS)

    assert handover.versions_in(first) == {}
    second = taken(first, "second", 4)
    assert handover.versions_in(second) == VERSIONS
    assert handover.versions_in(taken(second, "third", 5)) == {}
    assert handover.versions_in(taken(first, "after one that counts no transitions", 60)) == {}
    second["metadata"]["annotations"] = dict.fromkeys(first["metadata"]["annotations"], "[edited")
    assert handover.versions_in(second) == {}


class Takeover:
    """A standby's cache that has missed an edit, a deletion and a creation."""

    def __init__(self, kube, namespace):
        self.kube, self.namespace, self.announced = kube, namespace, {}
        self.standby, self.old_leader = self.cache(), self.cache()

    def cache(self, changed=lambda *_: None):
        model = SOURCE_SPECS[GIT_REPOSITORY.name]
        return Cache(self.kube, GIT_REPOSITORY, model, changed, [self.namespace])

    async def put(self, name, branch):
        spec = {"url": "https://git.example.com/a", "ref": {"branch": branch}}
        body = GIT_REPOSITORY.body(Key(self.namespace, name), spec=spec)
        return await self.kube.apply(GIT_REPOSITORY, body, manager="test")

    async def fall_behind(self):
        for name in ("kept", "edited", "deleted"):
            await self.put(name, "old")
        for each in (self.standby, self.old_leader):
            async with running(each):
                pass
        await self.kube.delete(GIT_REPOSITORY, Key(self.namespace, "deleted"))
        await self.put("created", "new")
        self.old_leader.written(await self.put("edited", "new"))

    async def take_over(self, enough):
        """The branches that the new leader knows when it may act."""
        leader = self.cache(lambda old, new: self.announced.update({(old or new).key.name: new}))
        leader.inherit(self.standby, enough)
        async with running(leader):
            assert {each.key: each for each in self.announced.values() if each} == {
                each.key: each for each in leader
            }
            kept = Key(self.namespace, "kept")
            assert leader.get(kept) is self.standby.get(kept)
            return {each.key.name: each.spec.ref.branch for each in leader}


@contextlib.asynccontextmanager
async def running(one):
    async with asyncio.timeout(60), background() as start:
        start(one.run())
        await one.synced()
        yield


@pytest.fixture
async def takeover(fleet, monkeypatch):
    monkeypatch.setattr(cache, "QUICK_TO_LIST", 0)
    namespace = fleet.new_namespace().namespace
    async with connect(fleet.hub.kubeconfig) as kube:
        await (takeover := Takeover(kube, namespace)).fall_behind()
        yield takeover


@pytest.fixture
def lists(monkeypatch):
    """The namespaces that any cache lists from now on."""
    listed, relist = [], Cache._relist
    monkeypatch.setattr(Cache, "_relist", lambda self, n: listed.append(n) or relist(self, n))
    return listed


CURRENT = {"kept": "old", "edited": "new", "created": "new"}


async def test_with_a_note_the_new_leader_catches_up_with_the_old_ones_writes(
    fleet, takeover, lists
):
    key = Key("helmspoke-system", takeover.namespace)
    lease = taken(None, "first", 0) | {"metadata": key._asdict()}
    await takeover.kube.create(LEASE, lease)
    async with connect(fleet.sandbox.processes.get("hub").option("--kubeconfig")) as as_the_hub:
        await handover.leave_note(as_the_hub, key, {"git": takeover.old_leader.newest_versions()})
    await takeover.kube.replace(LEASE, taken(await takeover.kube.get(LEASE, key), "second", 1))

    note = await handover.read_note(takeover.kube, key)
    await takeover.kube.delete(LEASE, key)

    assert await takeover.take_over(note["git"]) == CURRENT
    assert lists == []


async def test_without_a_note_it_waits_for_proof_that_it_has_every_change(takeover, lists):
    await takeover.kube.create(LEASE, LEASE.body(Key(takeover.namespace, "a-later-write")))
    taking_over = asyncio.create_task(takeover.take_over({}))
    while not taking_over.done():  # A later event is as good a proof as a bookmark, and quicker.
        await asyncio.sleep(0.2)
        changes = {"metadata": {"labels": {"at": str(asyncio.get_running_loop().time())}}}
        await takeover.kube.patch(GIT_REPOSITORY, Key(takeover.namespace, "created"), changes)

    assert await taking_over == CURRENT
    assert lists == []


@pytest.mark.parametrize("cause", ["no proof", "a restored server"])
async def test_it_lists_again_if_it_cannot_catch_up(takeover, lists, monkeypatch, cause):
    if cause == "no proof":
        monkeypatch.setattr(watch, "_CATCH_UP_SECONDS", 0)
    else:
        takeover.standby._reached[takeover.namespace] = str(10**12)

    assert await takeover.take_over({}) == CURRENT
    assert lists == [takeover.namespace]
