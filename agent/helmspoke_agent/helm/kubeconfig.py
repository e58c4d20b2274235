"""Makes Helm reach the same cluster as the agent, with the same credentials."""

import json
import os
from pathlib import Path

from helmspoke_core.accounts import Account, ServiceAccount
from helmspoke_core.kube.kubeconfig import Context, Unusable, kubeconfig_files, load_context

_IMPERSONATION = {"as_user", "as_uid", "as_groups", "as_user_extra"}
_HELMS_OWN = ("HELM", "KUBERNETES_", "GOMEM", "GOGC", "GOMAX", "GODEBUG")
"""Prefixes of the variables that would change what Helm does, or that hold the agent's token."""


class HelmKubeconfig:
    """The variables that tell Helm which cluster to use, and how to sign in."""

    def __init__(self, given: Path | None, folder: Path) -> None:
        self._for_agent = {"KUBECONFIG": os.pathsep.join(map(str, kubeconfig_files(given)))}
        self._for_accounts: dict[str, str] = {}
        self.runs_plugin = False
        """Whether Helm starts a credential plugin."""
        try:
            context = load_context(given)
        except Unusable:
            return  # The agent reports that when it connects.
        if context.name is None:
            # Helm could find the Pod's ServiceAccount without a file, but could not impersonate.
            self._for_agent = _write(context, folder / "kubeconfig")
            return
        # Or a later `kubectl config use-context` would send Helm to another cluster.
        self._for_agent["HELM_KUBECONTEXT"] = context.name
        if context.user.exec:
            self.runs_plugin = True
            inherited = {k: v for k, v in os.environ.items() if not k.startswith(_HELMS_OWN)}
            self._for_agent = inherited | self._for_agent
        if context.user.impersonates_more_than_a_name:
            # `--kube-as-user` replaces only the name. The account would get the groups too.
            self._for_accounts = _write(context, folder / "kubeconfig")

    def environment(self, account: Account) -> dict[str, str]:
        """The variables for a command that acts as `account`."""
        return self._for_agent | (self._for_accounts if isinstance(account, ServiceAccount) else {})


def _write(context: Context, path: Path) -> dict[str, str]:
    """Write a kubeconfig of `context` with no impersonation. Returns the variables that name it."""
    cluster = context.cluster.model_dump(mode="json", exclude_defaults=True)
    user = context.user.model_dump(mode="json", exclude_defaults=True, exclude=_IMPERSONATION)
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "target", "cluster": cluster}],
        "users": [{"name": "agent", "user": user}],
        "contexts": [{"name": "target", "context": {"cluster": "target", "user": "agent"}}],
        "current-context": "target",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(json.dumps(config))
    return {"KUBECONFIG": str(path), "HELM_KUBECONTEXT": "target"}
