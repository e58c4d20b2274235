"""The Helm command that installs a cluster's agent, complete enough to paste."""

import json
import shlex

from helmspoke_core.api.kinds import CONFIG_MAP, Key
from helmspoke_core.kube.client import Kube
from helmspoke_core.token import Token
from helmspoke_sandbox.shipped import MANIFESTS

_AGENT_VALUES = "helmspoke-agent-values"
"""The hub's chart writes here what all its agents are installed with, such as their image."""


async def install_command(kube: Kube, hub_namespace: str, token: str) -> str:
    """Run over an installed agent, it keeps that one's other values, such as a narrowed role."""
    found = await kube.get(CONFIG_MAP, Key(hub_namespace, _AGENT_VALUES)) or {}
    values = json.loads(found.get("data", {}).get("values.json", "{}"))
    namespace = f"{Token.decode(token).installation}-agent"
    words = ["helm", "upgrade", "--install", "helmspoke-agent", str(MANIFESTS / "agent")]
    words += ["--namespace", namespace, "--create-namespace", "--reset-then-reuse-values"]
    for key, value in values.items():
        words += ["--set-json", f"{key}={json.dumps(value, separators=(',', ':'))}"]
    return shlex.join([*words, "--set", f"token={token}"])
