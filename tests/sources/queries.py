"""Short ways to build a query, and to use it as the agent does."""

from contextlib import contextmanager

import pytest

from helmspoke_agent.sources.query import Credentials, Query
from helmspoke_core.api.sources import SOURCE_SPECS
from helmspoke_core.faults import Fault, Missing, Reason
from tests.sources.servers import BASIC, PASSWORD, TOKEN

WRONG = "wr0ng-s3cr3t"


def query(kind, *, chart="", version="*", auth=(), cert=(), proxy=(), keys=(), **spec):
    secrets = [
        {
            key: value.encode() if isinstance(value, str) else value
            for key, value in dict(role).items()
        }
        for role in (auth, cert, proxy, keys)
    ]
    parsed = SOURCE_SPECS[kind].model_validate(spec)
    return Query(f"{kind} apps/source", parsed, Credentials(*secrets), chart, version)


def git_query(server, repo, **more):
    return query("GitRepository", url=f"{server.url}/{repo.name}", **more)


def oci_query(server, repo, **more):
    insecure = server.url.startswith("http:")
    return query("OCIRepository", url=f"oci://{server.host}/{repo.name}", insecure=insecure, **more)


def helm_query(server, repo, chart="app", **more):
    return query("HelmRepository", url=f"{server.url}/{repo.name}", chart=chart, **more)


async def read(sources, asked, path="values.yaml", revision=None):
    async with sources.files(asked, revision or await sources.newest(asked)) as files:
        return files.read(path).decode()


async def load_chart(sources, asked, revision=None, **options):
    async with sources.chart(asked, revision or await sources.newest(asked), **options) as chart:
        return chart


@contextmanager
def _fails(reason, match):
    """Expect a fault that names the source and no credential, and that `optional` cannot hide."""
    with pytest.raises(Fault, match=match) as caught:
        yield
    fault = caught.value
    assert (fault.reason, isinstance(fault, Missing)) == (reason, False), fault.message
    assert fault.message.partition(" ")[2].startswith("apps/source")
    assert fault.message.isprintable()
    for secret in (PASSWORD, TOKEN, WRONG, BASIC.split()[1]):
        assert secret not in fault.message


def not_ready(match):
    return _fails(Reason.SOURCE_NOT_READY, match)


def bad_artifact(match):
    return _fails(Reason.ARTIFACT_FAILED, match)
