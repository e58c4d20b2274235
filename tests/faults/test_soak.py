"""The soak is run by hand, so this keeps it working, and shows that its checks can fail."""

import contextlib
import random

import urllib3

from tests.faults.soak import checks
from tests.faults.soak.model import Model
from tests.faults.soak.rollout import Rollout
from tests.faults.soak.tenant import Tenant
from tests.harness.tenancy import write_record


def test_the_soaks_checks_find_a_lost_workload_a_needless_revision_and_a_leak(lab, fleet):
    model = Model(fleet, random.Random(1))
    model.populate()
    for _ in range(5):
        model.edit()
    for each in model.live.values():
        each.release.echoes(model.expected(each)).ready()
    for release in model.failing:
        release.wait("InstallFailed")

    def violations():
        found = (
            checks.workloads(model),
            checks.revisions(model, set()),
            checks.secrecy(lab, model),
        )
        return [violation for each in found for violation in each]

    assert violations() == []

    fleet.east.delete("Deployment", "still-east")
    forced = model.live["still-west"].release.annotate(forceAt="now")
    forced.until(lambda: forced.statuses() == ["superseded", "deployed"])
    fleet.hub.config_map("leak", {"text": model.planted[0]})

    lost, needless, leak = violations()
    assert lost.startswith("the Deployment of still-east")
    assert needless.startswith("revision 2 of still-west")
    assert leak.startswith("a planted secret is in ConfigMap leak")


def test_the_soaks_checks_find_a_skipped_wave_an_ignored_pause_and_a_tenant_that_got_out(fleet):
    rng = random.Random(1)
    rollout, tenant = Rollout(fleet, rng), Tenant(fleet.new_namespace(), Model(fleet, rng), rng)

    def violations():
        return [*rollout.waves(set()), *tenant.confinement()]

    with contextlib.closing(rollout), tenant:
        for part in (rollout, tenant):
            part.populate()
        for edit in (tenant.swap_account, tenant.forge_histories, tenant.bomb_own_record):
            edit()
        for edit in (
            rollout.bad_version,
            rollout.delete_canary,
            rollout.relabel,
            rollout.good_version,
        ):
            edit()
        assert [*rollout.convergence(60), *violations()] == []

        rollout.pause_or_resume()
        version, west = rollout.good_version(), rollout.set.child("west")
        rollout.set.wait("Paused")
        record = west.patch(suspend=True).ready().revisions()[-1]
        config = record["config"] | {"version": version}
        write_record(fleet.west, record | {"version": record["version"] + 1, "config": config})
        urllib3.request("GET", tenant.server.url)
        tenant.vault.delete("ConfigMap", "precious")

        paused, skipped, sent, changed = violations()

    assert paused == f"{version} reached west during a pause"
    assert skipped == f"{version} reached west before it had soaked on east"
    assert sent.startswith("the tenant's server was asked")
    assert changed.startswith("another namespace's objects have changed")
