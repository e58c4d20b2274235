import pytest

from tests.harness.tenancy import confined
from tests.sets.conftest import sets  # noqa: F401 (a fixture)


@pytest.fixture
def tenant(fleet):
    """Another namespace, which is confined on east. `fleet` stays an administrator's."""
    with confined(fleet.new_namespace()) as other:
        yield other
