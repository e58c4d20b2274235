"""The people who run a command in a test: their rights, and their answers."""

from helmspoke_cli import prompts

_RBAC = "rbac.authorization.k8s.io/v1"


def answer_with(monkeypatch, ask):
    """Put a person at the terminal. `ask` takes the question, and returns whether they agree."""
    monkeypatch.setattr(prompts, "can_ask", lambda: True)
    monkeypatch.setattr(prompts, "ask", ask)


def as_account(hub_cli, fleet, name, cluster_role, *rules):
    """The command, as an account with a ClusterRole and further rules in the fleet's namespace."""
    fleet.hub.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    fleet.hub.create(
        {"apiVersion": _RBAC, "kind": "Role", "metadata": {"name": name}, "rules": list(rules)}
    )
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": fleet.namespace}]
    binding = {"apiVersion": _RBAC, "kind": "RoleBinding", "metadata": {"generateName": "test-"}}
    for role in ({"kind": "ClusterRole", "name": cluster_role}, {"kind": "Role", "name": name}):
        fleet.hub.create(binding | {"subjects": subjects, "roleRef": role})
    kubeconfig = fleet.sandbox.account_kubeconfig("hub", fleet.namespace, name)
    return lambda *args, code=0: hub_cli(*args, "--kubeconfig", kubeconfig, code=code)
