"""Obstacles in the target cluster that look like something else: status names the true cause."""

import pytest

from helmspoke_agent.cluster.target import forbidden
from helmspoke_core.kube.client import KubeError


@pytest.mark.concurrent
def test_loose_objects_a_terminating_namespace_and_a_lost_owner_record_are_named(fleet):
    doomed = f"{fleet.namespace}-doomed"
    stuck = {"name": doomed, "finalizers": ["example.com/stuck"]}
    fleet.east.create({"apiVersion": "v1", "kind": "Namespace", "metadata": stuck})
    fleet.east.delete("Namespace", doomed)
    fleet.east.config_map("loose", {})
    lost, loose = fleet.release("lost", timeout="1d", interval="7d"), fleet.release("loose")
    late = fleet.release("late", targetNamespace=doomed)
    try:
        late.wait("InstallFailed", f"Namespace {doomed} is being deleted", "targetNamespace")
    finally:
        fleet.east.patch("Namespace", doomed, {"metadata": {"finalizers": None}})
    loose.wait("InstallFailed", "belongs to no Helm release", "install.takeOwnership: true")

    lost.ready()
    fleet.east.delete("Secret", "helmspoke.owner.lost")
    lost.wait("AdoptionRequired", "helmspoke.owner.lost, is gone", "Set adopt: true")


def test_a_full_quota_is_not_taken_for_a_missing_right():
    full = 'secrets "a" is forbidden: exceeded quota: few, requested: secrets=1'
    assert "Raise that ResourceQuota" in forbidden(KubeError(403, full), full).message
    assert "Grant the account" in forbidden(KubeError(403, "cannot get"), "cannot get").message
