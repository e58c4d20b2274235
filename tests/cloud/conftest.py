"""Fixtures for the tests of providers: those of the source tests, and the clouds' stand-ins."""

import importlib
import os

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth.compute_engine import _metadata

from tests.cloud.clouds import CloudAuthority, Clouds
from tests.sources.conftest import (  # noqa: F401
    cache_dir,
    front,
    git_port,
    limited,
    minio_port,
    new_repo,
    oci_repo,
    registry_port,
    repo,
    served,
    sources,
)


@pytest.fixture(scope="session")
def cloud_authority(tmp_path_factory):
    return CloudAuthority(tmp_path_factory.mktemp("cloud-authority"))


@pytest.fixture(scope="session")
def rsa_key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture
def stand_ins(cloud_authority, tmp_path, registry_port, git_port):  # noqa: F811
    with Clouds(cloud_authority, tmp_path, registry_port=registry_port, git_port=git_port) as found:
        yield found


@pytest.fixture
def set_env(monkeypatch):
    return lambda variables: [monkeypatch.setenv(*each) for each in variables.items()]


@pytest.fixture
def clouds(stand_ins, set_env, monkeypatch):
    """The stand-ins, as the only clouds that this process knows or can reach."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "GCE_", "IDENTITY_", "MSI_", "IMDS_")):
            monkeypatch.delenv(name)
    set_env(stand_ins.env)
    importlib.reload(_metadata)  # It reads the metadata service's address when it is imported.
    return stand_ins
