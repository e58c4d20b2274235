"""The source cache: sharing, eviction, and separation by credentials."""

import asyncio
import shutil
import threading
from dataclasses import replace

import pytest

from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.store import Sources
from helmspoke_core.faults import UserError
from tests.harness.waiting import eventually
from tests.sources import servers
from tests.sources.publishing import chart
from tests.sources.queries import (
    WRONG,
    git_query,
    helm_query,
    load_chart,
    not_ready,
    oci_query,
    read,
)
from tests.sources.servers import LOGIN, PASSWORD, Reply

FITS_TWO = 250_000


def push_large(oci_repo, count):
    return [oci_repo.push({"values.yaml": str(number) * 100_000}) for number in range(count)]


async def test_many_callers_share_one_download(sources, registry, oci_repo):
    digest = oci_repo.push(chart())
    asked = oci_query(registry, oci_repo)
    charts = [load_chart(sources, asked, digest) for _ in range(50)]
    await asyncio.gather(*charts, *(read(sources, asked, revision=digest) for _ in range(50)))
    assert len(registry.requests) == 2


async def test_each_caller_of_a_failed_download_is_told_under_its_own_name(
    sources, front, registry_port, oci_repo
):
    digest = oci_repo.push({"values.yaml": "a: 1"})
    server = front(registry_port, lambda *_: Reply(500))
    asked = [replace(oci_query(server, oci_repo), name=name) for name in ("one", "two")]
    reads = (read(sources, each, revision=digest) for each in asked)
    faults = await asyncio.gather(*reads, return_exceptions=True)
    assert [fault.message.partition(": http")[0] for fault in faults] == ["one", "two"]
    assert len(server.requests) == 1
    server.rules.clear()
    assert await read(sources, asked[0], revision=digest) == "a: 1"


async def test_a_download_outlives_a_caller_that_is_cancelled(sources, registry, oci_repo):
    digest = oci_repo.push({"values.yaml": "a: 1"})
    proceed = threading.Event()
    registry.rules.append(lambda *_: not proceed.wait())
    asked = oci_query(registry, oci_repo)
    first, second = (asyncio.create_task(read(sources, asked, revision=digest)) for _ in range(2))
    await asyncio.to_thread(eventually, lambda: registry.requests)
    first.cancel()
    await asyncio.wait([first])
    proceed.set()
    assert await second == "a: 1"
    assert len(registry.requests) == 2


async def test_a_fetch_that_is_cancelled_leaves_nothing(sources, front, repo, cache_dir):
    server = front(None, servers.hang)
    task = asyncio.create_task(load_chart(sources, git_query(server, repo), "1" * 40))
    await asyncio.to_thread(eventually, lambda: server.requests)
    task.cancel()
    await asyncio.to_thread(eventually, lambda: not list(cache_dir.glob("*/*/*")))


async def test_a_warm_call_starts_no_process_thread_or_request(
    sources, git_server, repo, monkeypatch
):
    commit = repo.commit(chart())
    asked = git_query(git_server, repo)
    cold = await load_chart(sources, asked, commit)
    git_server.requests.clear()
    with monkeypatch.context() as patch:
        patch.delattr(threading.Thread, "start")
        patch.delattr(asyncio, "create_subprocess_exec")
        assert await load_chart(sources, asked, commit) == cold
        assert await read(sources, asked, revision=commit) == "a: 1\n"
    assert not git_server.requests


async def test_the_cache_serves_nobody_what_their_credentials_could_not_fetch(
    sources, front, git_port, registry_port, files_port, repo, oci_repo, helm_repo, cache_dir
):
    for make, port, source, revision in (
        (git_query, git_port, repo, repo.commit(chart())),
        (oci_query, registry_port, oci_repo, oci_repo.push(chart())),
        (helm_query, files_port, helm_repo, helm_repo.add()),
    ):
        server = front(port, servers.basic_auth)
        assert await load_chart(sources, make(server, source, auth=LOGIN), revision)
        for auth in ({}, LOGIN | {"password": WRONG}):
            with not_ready("credentials"):
                await load_chart(sources, make(server, source, auth=auth), revision)
            with not_ready("credentials"):
                await read(sources, make(server, source, auth=auth), revision=revision)
    stored = (path.read_bytes() for path in cache_dir.rglob("*") if path.is_file())
    assert not any(PASSWORD.encode() in content for content in stored)


async def test_the_least_recently_used_is_evicted_first_even_after_a_restart(
    cache_dir, registry, oci_repo
):
    a, b, c = push_large(oci_repo, 3)
    asked = oci_query(registry, oci_repo)

    async def downloads(*digests):
        registry.requests.clear()
        async with Sources(cache_dir, SourceLimits(source_cache_size=FITS_TWO)) as sources:
            for digest in digests:
                await read(sources, asked, revision=digest)
        return [request.path.rpartition("/")[2] for request in registry.seen("/manifests/")]

    assert await downloads(a, b, a) == [a, b]
    assert await downloads(c, a) == [c]
    assert await downloads(b, a) == [b]
    assert sum(path.stat().st_size for path in cache_dir.rglob("*") if path.is_file()) < FITS_TWO


async def test_what_is_open_is_not_evicted(limited, registry, oci_repo):
    sources = await limited(source_cache_size=1)
    held, *others = push_large(oci_repo, 3)
    asked = oci_query(registry, oci_repo)
    async with sources.files(asked, held) as files:
        for digest in others:
            await read(sources, asked, revision=digest)
        assert files.read("values.yaml") == b"0" * 100_000


async def test_a_cache_that_is_too_small_is_slow_but_right(limited, file_server, helm_repo):
    sources = await limited(source_cache_size=1)
    names = [f"chart{number}" for number in range(5)]
    for name in names:
        helm_repo.add(name)
    charts = (load_chart(sources, helm_query(file_server, helm_repo, name)) for name in names)
    assert [found.name for found in await asyncio.gather(*charts)] == names


async def test_what_a_crash_left_is_not_served(cache_dir, registry, oci_repo):
    oci_repo.push({"values.yaml": "a: 1"})
    asked = oci_query(registry, oci_repo)
    async with Sources(cache_dir) as sources:
        await read(sources, asked)
    (stored,) = cache_dir.rglob("values.yaml")
    stored.write_text("")
    (leftover := cache_dir / "v1" / "scratch" / "identity").touch()
    async with Sources(cache_dir) as sources:
        assert not leftover.exists()
        assert await read(sources, asked) == "a: 1"
        shutil.rmtree(cache_dir)
        assert await read(sources, asked) == "a: 1"


async def test_a_folder_that_cannot_hold_the_cache_is_named(cache_dir):
    cache_dir.touch()
    with pytest.raises(UserError, match=r"source cache in .* can't be used"):
        await Sources(cache_dir).__aenter__()
