"""Fixtures for the tests of health."""

import pytest

from tests.health.support import Turbines


@pytest.fixture
def turbines(fleet):
    """The kind Turbine in east. It stays there, because each new CRD slows the API server down."""
    made = Turbines(fleet.east)
    made.serve("v1", "v1beta1")
    return made
