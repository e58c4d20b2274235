"""The fixture that gives a test a confined tenant."""

import pytest

from tests.harness.tenancy import confined


@pytest.fixture
def tenant(fleet):
    """Another namespace, which is confined on east. `fleet` stays an administrator's."""
    with confined(fleet.new_namespace()) as other:
        yield other
