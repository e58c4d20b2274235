"""Fixtures for the source tests: the agent's `Sources`, and real servers on loopback."""

import asyncio
import contextlib
import secrets

import pytest

from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.store import Sources
from tests.sources import servers
from tests.sources.certificates import Authority
from tests.sources.publishing import GitRepo, HelmRepo, OCIRepo


@pytest.fixture
def cache_dir(tmp_path):
    return tmp_path / "source cache"


@pytest.fixture
async def limited(cache_dir):
    """Opens `Sources` with the given limits. It must leave no task and no scratch file behind."""
    before = asyncio.all_tasks()
    async with contextlib.AsyncExitStack() as stack:
        yield lambda **limits: stack.enter_async_context(Sources(cache_dir, SourceLimits(**limits)))
    assert asyncio.all_tasks() - before <= {asyncio.current_task()}
    assert not list(cache_dir.glob("*/scratch/*"))


@pytest.fixture
async def sources(limited):
    return await limited()


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The folder of the Git and file servers."""
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="package")
def git_port(served):
    with servers.folder_server("Git", served) as port:
        yield port


@pytest.fixture(scope="package")
def files_port(served):
    with servers.folder_server("Files", served) as port:
        yield port


@pytest.fixture(scope="package")
def registry_port(tools, tmp_path_factory):
    with servers.registry(tools, tmp_path_factory.mktemp("registry")) as port:
        yield port


@pytest.fixture(scope="package")
def sshd(programs, tmp_path_factory):
    with servers.sshd(programs("openssh"), tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture(scope="package")
def minio_port(programs, tmp_path_factory):
    with servers.minio(programs("minio"), tmp_path_factory.mktemp("minio")) as port:
        yield port


@pytest.fixture
def front():
    """A function that starts a `Front` for a port."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(servers.Front(*args, **options))


@pytest.fixture
def git_server(front, git_port):
    return front(git_port)


@pytest.fixture
def file_server(front, files_port):
    return front(files_port)


@pytest.fixture
def registry(front, registry_port):
    return front(registry_port)


@pytest.fixture
def new_repo(served):
    return lambda: GitRepo(served / secrets.token_hex(4))


@pytest.fixture
def repo(new_repo):
    return new_repo()


@pytest.fixture
def helm_repo(served):
    return HelmRepo(served / secrets.token_hex(4))


@pytest.fixture
def oci_repo(registry_port):
    return OCIRepo(registry_port, f"org-{secrets.token_hex(4)}/app")
