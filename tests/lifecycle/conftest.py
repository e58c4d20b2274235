"""Fixtures for the lifecycle tests: a PostgreSQL database, and an API group for CRDs."""

import pytest

from tests.lifecycle.postgres import Postgres


@pytest.fixture(scope="package")
def postgres(programs):
    with Postgres(programs("postgresql")) as server:
        yield server


@pytest.fixture
def database(postgres):
    """The variable that gives an agent, or Helm, an empty database."""
    postgres.start()
    return {"HELM_DRIVER_SQL_CONNECTION_STRING": postgres.new_database()}


@pytest.fixture
def group(fleet):
    """An API group of this test's own. Its CRDs on east are deleted afterwards."""
    name = f"{fleet.namespace}.example.com"
    yield name
    for definition in fleet.east.list("CustomResourceDefinition"):
        if definition["spec"]["group"] == name:
            fleet.east.delete("CustomResourceDefinition", definition["metadata"]["name"])
