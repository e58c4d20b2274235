"""The oracle's tests read charts through the agent's `Sources`, from real servers."""

from tests.sources.conftest import *  # noqa: F403
