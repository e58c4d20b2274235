"""What releases show, and how often they ask, while their sources fail."""

import contextlib

import pytest

from tests.harness import chart_files, eventually
from tests.harness.private_servers import front
from tests.sources.servers import Reply


def behind(server, source):
    return f"{server.url}/{source.url.split('/', 3)[3]}"


@pytest.mark.concurrent
def test_a_failing_poll_leaves_a_release_ready_and_holds_no_dependent(fleet):
    config = fleet.git("config", {"values.yaml": "v: 1"})
    with front(fleet, "git") as git:
        fleet.source("GitRepository", "config", url=behind(git, config))
        db = fleet.release("db", valuesRef=[config.ref])
        web = fleet.release("web", dependsOn=[{"name": "db"}]).ready()

        git.rules.append(lambda *_: Reply(502))
        db.wait_condition("InputsStale", reason="SourceNotReady", words=("502", "stays at main@"))
        assert db.condition()["status"] == "True"
        web.patch(values={"edit": 1}).echoes({"edit": 1}).ready()

        # A spec that needs the source for its first revision is not current without it.
        other = fleet.git("other", {"values.yaml": "v: 2"})
        fleet.source("GitRepository", "other", url=behind(git, other))
        web.patch(valuesRef=[other.ref]).wait("SourceNotReady", "502")
        assert not web.condition("InputsStale")

        git.rules.clear()
        db.reconcile().until(lambda: not db.condition("InputsStale")).ready()
        web.reconcile().echoes({"edit": 1, "v": 2})
        assert db.statuses() == ["deployed"]


@pytest.mark.concurrent
def test_releases_leave_a_source_alone_that_refuses_until_one_is_reconciled(fleet):
    chart = fleet.chart(chart_files(), via="http")
    faults = {
        "password": ("index.yaml", Reply(401), {}),
        "suspended": ("index.yaml", Reply(403), {"suspend": True}),
        "download": (".tgz", Reply(429, {"Retry-After": 3600}), {}),
    }
    with contextlib.ExitStack() as stack:

        def use(name, part, reply, **more):
            server = stack.enter_context(
                front(fleet, "files", lambda request, _: part in request.path and reply)
            )
            url = behind(server, chart.source)
            fleet.source("HelmRepository", name, url=url, interval="100h", **more)
            source = {"kind": "HelmRepository", "name": name}
            spec = {"spec": {"chart": chart.name, "sourceRef": source}}
            return server, [fleet.release(f"{name}-{n}", chart=spec) for n in range(2)]

        refusing = [use(name, part, reply, **more) for name, (part, reply, more) in faults.items()]
        for _, releases in refusing:
            for release in releases:
                release.wait("SourceNotReady", "helmspoke reconcile")
        asked = [len(server.requests) for server, _ in refusing]

        # The retries of a fault that may pass show that the others have had time for theirs.
        broken, (clock, _) = use("broken", ".tgz", Reply(500))
        eventually(lambda: len(broken.seen(".tgz")) >= 5, explain=clock.explain)
        assert [len(server.requests) for server, _ in refusing] == asked

        for server, (first, _) in refusing:
            server.rules.clear()
            first.annotate(requestedAt="now")
        for _, releases in refusing:
            for release in releases:
                release.ready()
