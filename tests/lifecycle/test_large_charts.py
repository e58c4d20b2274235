"""A large record or manifest takes little memory, and reads the same as a small one."""

import asyncio
import base64
import copy
import ctypes
import json
import random
import tracemalloc
from types import SimpleNamespace

import psutil
import pytest

from helmspoke_agent.controller.heap import HeapTrimmer
from helmspoke_agent.lifecycle import crd_files
from helmspoke_agent.lifecycle.snapshots import changes_between
from helmspoke_agent.ownership.inventory import objects_of
from helmspoke_core.accounts import AgentAccount, ServiceAccount
from helmspoke_core.api.kinds import CONFIG_MAP, Key
from helmspoke_core.faults import Fault
from helmspoke_core.kube.client import Kube
from helmspoke_helm.folding import LARGE
from helmspoke_helm.manifests import MAX_OBJECTS, read_objects
from helmspoke_helm.storage.history import HistoryReader
from helmspoke_helm.storage.record import Entry, Record, StoredRecord, storage_name
from tests.lifecycle.test_taking_turns import cluster_on

KEY = Key("shop", "web")


def manifest(objects=20):
    data = {"text": "\u2013 a line\n" * 2000, "typed": [1, 1.5, True, None, {}]}
    bodies = (CONFIG_MAP.body(Key("", f"map-{n}"), data=data) for n in range(objects))
    return "\n---\n".join(json.dumps(body, ensure_ascii=False) for body in bodies)


def release(**chart):
    files = [{"name": f"templates/{n}", "data": "QUJD" * 20_000} for n in range(10)]
    content = {"metadata": {"name": "web"}, "templates": files, "values": {"a": 1}, "lock": None}
    head = {"name": KEY.name, "namespace": KEY.namespace, "version": 1}
    return head | {"info": {"status": "deployed"}, "chart": content | chart, "manifest": manifest()}


def stored(body):
    return Record.decode("a record", Record(body, {}).encode(), {})


def target(cluster, account=None):
    return cluster.target(KEY, KEY, account or AgentAccount())


@pytest.fixture
def cluster():
    return cluster_on(Kube(None, asyncio.Semaphore(), "default"))


@pytest.fixture
def bytes_kept():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


async def test_a_large_record_and_its_objects_are_kept_compressed(bytes_kept):
    stored(release())  # The first call builds what all later ones share.
    before = bytes_kept()

    record = stored(release())
    objects = await objects_of(record)
    assert dict(objects) == await read_objects(manifest(), KEY.namespace) != {}
    await asyncio.get_running_loop().shutdown_default_executor()  # Its thread has the text.

    assert bytes_kept() - before < record.size / 20


@pytest.mark.parametrize("is_gzipped", [True, False])
def test_a_large_record_is_written_back_whole(is_gzipped):
    body = release()
    plain = base64.b64encode(json.dumps(body).encode())
    record = stored(body) if is_gzipped else Record.decode("a record", plain, {})
    assert (record.body, record.manifest, record.chart) == (body, manifest(), {"name": "web"})

    edited = record.with_status("superseded").with_content("less", [])

    changes = {"info": {"status": "superseded"}, "manifest": "less", "hooks": []}
    assert Record.decode("a record", edited.encode(), {}).body == body | changes
    assert Record.decode("a record", record.encode(), {}).body == body


@pytest.mark.parametrize("read", [stored, lambda body: Record(body, {})])
def test_a_change_in_a_large_chart_is_noticed(read):
    old, templates = stored(release()), release()["chart"]["templates"]
    edited, renamed = copy.deepcopy(templates), copy.deepcopy(templates)
    edited[-1]["data"] = edited[-1]["data"][:-1] + "E"
    renamed[-1]["name"] += ".yaml"

    assert changes_between(old, read(release(templates=templates[::-1], files=[]))) == ()
    for chart in (
        {"templates": edited},
        {"templates": renamed},
        {"templates": None, "files": templates},
        {"values": {"a": 2}},
    ):
        assert changes_between(old, read(release(**chart))) == ("chart content",)


@pytest.mark.parametrize(("size", "batches"), [(10, [1, 5, 1]), (LARGE, [1] * 7)])
async def test_large_records_are_downloaded_one_at_a_time(size, batches):
    body, fetched = release(values={"a": random.randbytes(size).hex()}), []

    async def fetch(_, entries):
        fetched.append(len(entries))
        records = (Record(body | {"version": entry.revision}, {}) for entry in entries)
        return list(map(StoredRecord, entries, map(Record.encode, records)))

    entries = [Entry("", storage_name(KEY.name, n), {}, n, "superseded") for n in range(7, 0, -1)]
    reader = HistoryReader(SimpleNamespace(fetch=fetch), *KEY)

    assert [record.revision async for record in reader.read(entries)] == [7, 6, 5, 4, 3, 2, 1]
    assert fetched == batches


async def test_files_of_crds_share_the_limits_of_one_manifest(cluster, tmp_path):
    (file := tmp_path / "empty.yaml").write_text("---\n" * (MAX_OBJECTS // 2))
    assert not await crd_files.read_files(target(cluster), [file], "")
    with pytest.raises(Fault, match="crds/ has over"):
        await crd_files.read_files(target(cluster), [file, file], "")


async def test_few_large_files_are_parsed_at_once_and_a_tenant_leaves_room(
    cluster, tmp_path, monkeypatch
):
    (small := tmp_path / "small.yaml").write_text(manifest(1))
    (large := tmp_path / "large.yaml").write_text(manifest())
    tenant, other = (target(cluster, ServiceAccount("shop", name)) for name in ("a", "b"))
    read, as_manifest = [], crd_files._as_manifest
    monkeypatch.setattr(crd_files, "_as_manifest", lambda f: read.append(f) or as_manifest(f))

    async with await tenant.room_for(LARGE):
        waiting = [asyncio.create_task(crd_files.read_files(tenant, [large], ""))]
        async with await other.room_for(LARGE):
            waiting.append(asyncio.create_task(crd_files.read_files(target(cluster), [large], "")))
            for _ in range(3):
                assert len(await crd_files.read_files(tenant, [small], "")) == 1
            assert large not in read
        assert len(await waiting[1]) == 20
        assert read.count(large) == 1
    assert len(await waiting[0]) == 20


async def test_memory_that_was_freed_behind_a_live_object_is_returned(clock):
    def resident():
        return psutil.Process().memory_info().rss / 2**20

    ctypes.CDLL(None).malloc_trim(0)  # Or earlier tests may have left room for all the blocks.
    is_busy = True
    trimmer = HeapTrimmer(lambda: is_busy)
    blocks = [b"x" * 50_000 for _ in range(1000)]
    trimmer.soon()
    await asyncio.sleep(5)
    is_busy, blocks = False, blocks[::50] + blocks[-1:]
    before = resident()

    trimmer.soon()
    await asyncio.sleep(5)

    assert resident() < before - 30
