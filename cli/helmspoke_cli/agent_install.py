"""The Helm command that installs a cluster's agent, complete enough to paste."""

import json
import shlex

from helmspoke_core.api.kinds import CONFIG_MAP, Key
from helmspoke_core.kube.client import Kube
from helmspoke_core.token import Token
from helmspoke_sandbox.shipped import MANIFESTS

_AGENT_VALUES = "helmspoke-agent-values"
"""The ConfigMap in which the hub's chart stores the values for all agents, such as their image."""


async def install_command(kube: Kube, hub_namespace: str, token: str) -> str:
    """The `helm upgrade --install` command for an agent with this token.

    If an agent is already installed, the command keeps its other values, such as a narrower role.
    """
    found = await kube.get(CONFIG_MAP, Key(hub_namespace, _AGENT_VALUES)) or {}
    values = json.loads(found.get("data", {}).get("values.json", "{}"))
    namespace = f"{Token.decode(token).installation}-agent"
    words = ["helm", "upgrade", "--install", "helmspoke-agent", str(MANIFESTS / "agent")]
    words += ["--namespace", namespace, "--create-namespace", "--reset-then-reuse-values"]
    for key, value in values.items():
        words += ["--set-json", f"{key}={json.dumps(value, separators=(',', ':'))}"]
    return shlex.join([*words, "--set", f"token={token}"])
