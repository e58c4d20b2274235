"""The health engine in this process, on a real cluster whose answers go wrong for one API."""

import asyncio
import json

import pytest

from helmspoke_agent.cluster import kind_watches
from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.health import live_object, release
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_agent.settings import AgentSettings
from helmspoke_core.accounts import AgentAccount
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.kube.client import Kube, KubeError, connect
from helmspoke_helm.manifests import helm_ownership
from helmspoke_helm.storage.record import Record
from tests.harness.gate import until

ROLES = "/apis/rbac.authorization.k8s.io/v1"
SPEC = ReleaseSpec.model_validate({"cluster": "east"})


async def unavailable():
    raise KubeError(503, "it is down")


async def without_version():
    return {"metadata": {}, "items": []}


class Followed:
    """A release that has a ConfigMap and a Role. `answers` replaces those of the API server."""

    def __init__(self, east, watches):
        self.key = Key(east.namespace, "web")
        self.answers = {}
        self.role_path = f"{ROLES}/namespaces/{east.namespace}/roles/web"
        self.engine = release.HealthEngine(watches)
        self.health = release.ReleaseHealth(self.key, self.engine, Secrets(), lambda: None)
        metadata = {"name": "web", **helm_ownership(self.key)}
        kinds = (("v1", "ConfigMap"), (ROLES.removeprefix("/apis/"), "Role"))
        objects = [{"apiVersion": api, "kind": kind, "metadata": metadata} for api, kind in kinds]
        for each in objects:
            east.apply(each)
        manifest = "\n---\n".join(map(json.dumps, objects))
        body = {"name": "web", "namespace": east.namespace, "version": 1, "manifest": manifest}
        self.record = Record(body | {"info": {"status": "deployed"}}, {})

    async def shows(self, reason, words=""):
        def is_shown():
            found = self.health.condition
            return found.reason == reason and words in found.message

        await until(is_shown)


@pytest.fixture
async def web(fleet, monkeypatch):
    request = Kube.request

    async def answer(kube, method, path, *arguments, **options):
        replaced = made.answers.get(path)
        return await (
            replaced() if replaced else request(kube, method, path, *arguments, **options)
        )

    monkeypatch.setattr(Kube, "request", answer)
    monkeypatch.setattr(kind_watches, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(kind_watches, "_FAILURES_BEFORE_POLLING", 1)
    async with connect(fleet.east.kubeconfig) as kube:
        made = Followed(fleet.east, kind_watches.KindWatches(kube))
        cluster = Cluster(kube, Discovery(kube), None, None, AgentSettings(), "in-process")
        made.target = cluster.target(made.key, made.key, AgentAccount())
        await made.health.configure(made.target, SPEC, None)
        tasks = [
            asyncio.create_task(part.run()) for part in (made.engine.watches, made.engine.queue)
        ]
        yield made
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def test_an_api_that_is_down_is_named_and_hides_no_other_object(fleet, web):
    web.answers[ROLES] = unavailable
    await web.health.follow([web.record])
    await web.shows("ReconcileError", "can't read Role web (it is down)")

    fleet.east.delete("ConfigMap", "web")

    await web.shows("Degraded", "ConfigMap web")


async def test_a_verdict_does_not_outlast_a_long_outage(fleet, web, monkeypatch):
    monkeypatch.setattr(live_object, "STALE_SECONDS", 3600)
    await web.health.follow([web.record])
    await web.shows("WorkloadsReady")

    web.answers[web.role_path] = unavailable
    fleet.east.patch("Role", "web", {"metadata": {"labels": {"changed": "yes"}}})
    await until(lambda: not web.health.workloads.current)
    assert web.health.condition.holds

    monkeypatch.setattr(live_object, "STALE_SECONDS", 0)
    await web.shows("ReconcileError", "Role web")
    web.answers.clear()
    await web.shows("WorkloadsReady")


@pytest.mark.parametrize("listing", [unavailable, without_version])
async def test_a_kind_that_cannot_be_listed_is_polled(fleet, web, listing):
    web.answers[f"{ROLES}/roles"] = listing
    await web.health.follow([web.record])
    await web.shows("WorkloadsReady")

    fleet.east.delete("Role", "web")

    await web.shows("Degraded", "Role web")


async def test_after_an_edit_no_object_is_known_until_it_has_been_read_again(web):
    await web.health.follow([web.record])
    async with asyncio.timeout(60):
        while len(await web.health.known_as_own()) < 2:
            await asyncio.sleep(0.01)
    web.answers[web.role_path] = unavailable

    await web.health.configure(web.target, SPEC, "another attempt")
    assert not await web.health.known_as_own() and web.health.needs_history

    await web.health.follow([web.record])
    assert [ref.kind for ref in await web.health.known_as_own()] == ["ConfigMap"]


async def test_only_a_working_watch_spares_an_upgrade_the_read_of_an_object(fleet, web):
    async def known(*kinds):
        async with asyncio.timeout(60):
            while {ref.kind for ref in await web.health.known_as_own()} != set(kinds):
                await asyncio.sleep(0.02)

    web.answers[f"{ROLES}/roles"] = without_version
    await web.health.follow([web.record])
    await known("ConfigMap")

    taken = {"annotations": {"meta.helm.sh/release-name": "another"}}
    fleet.east.patch("ConfigMap", "web", {"metadata": taken})

    await known()


async def test_a_wait_ends_although_a_read_does_not(web, monkeypatch):
    monkeypatch.setattr(release, "_LONGEST_READ_SECONDS", 0.1)
    web.answers[web.role_path] = asyncio.Event().wait

    async with asyncio.timeout(60):
        error = await web.health.wait(web.record, jobs=True, seconds=0)

    assert f"Role/{web.key} not ready. status: Unknown, message: it has not been read" in error


async def test_a_wait_reads_once_more_before_it_times_out(fleet, web, monkeypatch):
    monkeypatch.setattr(kind_watches, "POLL_SECONDS", 3600)
    web.answers[f"{ROLES}/roles"] = without_version
    role = fleet.east.get("Role", "web")
    fleet.east.delete("Role", "web")
    assert "status: NotFound" in await web.health.wait(web.record, jobs=True, seconds=0)
    await asyncio.sleep(0.3)  # The watches start, and each makes the release read its objects.

    fleet.east.create(role | {"metadata": {"name": "web"}})

    assert await web.health.wait(None, jobs=True, seconds=0.1) is None


async def test_a_job_that_has_expired_unseen_is_not_taken_for_complete(web):
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}}
    job["spec"] = {"ttlSecondsAfterFinished": 100}
    record = web.record.with_content(json.dumps(job), [])

    assert "deleted before its result" in await web.health.wait(record, jobs=True, seconds=0)
    assert await web.health.wait(record, jobs=False, seconds=0) is None
