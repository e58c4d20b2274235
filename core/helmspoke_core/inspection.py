"""The bodies of the request `inspect`, which a hub sends to an agent, and of its response."""

from helmspoke_core.api.base import OpenModel
from helmspoke_core.api.inspection import InspectionResult
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import Condition

MAX_RESPONSE_BYTES = 128 * 1024
"""The API server may store one character as six, and the status must still fit into etcd."""


class InspectRequest(OpenModel):
    """Names the HelmRelease to inspect."""

    key: Key
    uid: str
    """The agent may still have the assignment, and the account, of an earlier one of that name."""


class InspectResponse(OpenModel):
    """What the agent found, or why it has not looked."""

    result: InspectionResult | None = None
    refusal: Condition | None = None
