"""How `migrate helm` converts Helm's release records."""

import pytest

from helmspoke_cli.migrate.helm import HelmOptions, plan_helm, repositories
from helmspoke_cli.migrate.helm_input import InstalledRelease
from helmspoke_cli.migrate.plan import Severity
from helmspoke_helm.storage.record import Place, Record

CHOICES = HelmOptions(
    "east", repositories(["https://charts.example/x", "pg=oci://registry.example"])
)


def installed(name="web", chart="web", manifest="", **facts):
    metadata = {"name": chart, "version": "1.2.0"}
    body = {"name": name, "namespace": "apps", "version": 4, "chart": {"metadata": metadata}}
    record = Record(body | {"manifest": manifest, "config": {"password": "hunter2"}}, {})
    return InstalledRelease(record, Place("secret", "apps"), **facts)


def test_releases_share_a_source_and_need_their_values():
    plan = plan_helm([installed("a"), installed("b"), installed("db", "pg")], CHOICES)
    http, oci, first, *_ = plan.objects
    assert oci["spec"] == {"url": "oci://registry.example", "type": "oci"}
    source = {"kind": "HelmRepository", "name": http["metadata"]["name"]}
    assert first["spec"] == {
        "cluster": "east",
        "releaseName": "a",
        "adopt": True,
        "chart": {"spec": {"chart": "web", "version": "1.2.0", "sourceRef": source}},
        "valuesFrom": [{"kind": "Secret", "name": "a-helmspoke-values", "location": "Target"}],
    }
    assert "hunter2" not in str(plan)


@pytest.mark.parametrize(
    ("found", "severities", "suspended"),
    [
        ([installed(newest_status="failed")], [Severity.SUSPENDED], [True]),
        ([installed(manifest="helm.toolkit.fluxcd.io/name: web")], [Severity.LEFT_OUT], []),
        ([installed(), installed()], [Severity.SUSPENDED], [True]),
        ([installed(owned=True), installed("agent", "helmspoke-agent")], [], []),
    ],
)
def test_what_is_not_safe_to_adopt_is_suspended_or_left_out(found, severities, suspended):
    plan = plan_helm(found, CHOICES)
    assert [note.severity for note in plan.notes] == severities
    releases = [each["spec"] for each in plan.objects if each["kind"] == "HelmRelease"]
    assert [spec.get("suspend") for spec in releases] == suspended


def test_addresses_that_differ_only_in_punctuation_get_a_source_each():
    addresses = {"a": "https://charts.example/x", "b": "oci://charts.example/x"}
    plan = plan_helm([installed(name, name) for name in addresses], HelmOptions("east", addresses))
    urls = {each["metadata"]["name"]: each["spec"].get("url") for each in plan.objects}
    used = [each["spec"]["chart"]["spec"]["sourceRef"]["name"] for each in plan.objects[-2:]]
    assert [urls[name] for name in used] == list(addresses.values())
