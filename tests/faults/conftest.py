"""Fixtures for the fault tests. They destroy clusters and CAs, so they have their own sandbox."""

import pytest

from tests.faults.lab import Lab
from tests.faults.scripted_agent import ScriptedAgent, invite


@pytest.fixture(scope="package")
def lab(cluster_programs, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")).running() as running:
        yield running


@pytest.fixture(scope="package")
def sandbox(lab):
    return lab.sandbox


@pytest.fixture
def token(lab):
    """An unused token for a TargetCluster that has no cluster behind it."""
    invited = invite(lab)
    yield invited
    lab.home.delete("TargetCluster", invited.cluster)


@pytest.fixture
def scripted(token):
    return ScriptedAgent(token)
