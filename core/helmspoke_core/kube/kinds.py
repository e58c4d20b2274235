"""The released name of `helmspoke_core.api.kinds`, kept so that existing imports work."""

from helmspoke_core.api.kinds import *  # noqa: F403
