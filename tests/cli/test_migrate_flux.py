"""How `migrate flux` converts Flux's objects."""

import json
import re

import pytest
import yaml

from helmspoke_cli.migrate import flux_input
from helmspoke_cli.migrate.flux import plan_flux
from helmspoke_cli.migrate.flux_release import FluxOptions
from helmspoke_cli.migrate.plan import Severity
from helmspoke_cli.yaml_text import dump, dump_all
from helmspoke_core.api.kinds import Key
from helmspoke_helm.values import parse_values
from tests.cli.flux_objects import GIT, HEALTH_CHECK, SHOP, UNHONOURED, chart, release, source


def migrate(*objects, **choices):
    if not any(each["kind"] != "HelmRelease" for each in objects):
        objects = (*objects, source())
    found = {(each["kind"], Key.of(each)): each for each in objects}
    return plan_flux(found, FluxOptions(**{"cluster": "east", **choices}))


def written(plan, name="web"):
    return next(each for each in plan.objects if each["metadata"]["name"] == name)


def notes(plan):
    return {note.field: note.severity for note in plan.notes}


def report(cli, folder, *objects, args=(), code=0):
    (folder / "a.yaml").write_text(dump_all(objects))
    return cli("migrate", "flux", folder, "--cluster=east", *args, code=code).err


def commands(plan):
    return [command for step in plan.steps for command in step.commands]


def test_a_plain_release_is_adopted_with_fluxs_defaults_spelled_out():
    plan = migrate(release())
    action = {
        "takeOwnership": True,
        "disableOpenAPIValidation": False,
        "remediation": {"retries": 0},
    }
    assert written(plan)["spec"] == {
        "cluster": "east",
        "releaseName": "web",
        "adopt": True,
        "interval": "5m",
        "chart": chart(),
        "install": action,
        "upgrade": action,
    }
    assert (plan.notes, plan.complete) == ([], True)


def test_what_was_set_wins_over_fluxs_defaults():
    retry = {"name": "RetryOnFailure"}
    install = {"disableTakeOwnership": True, "disableOpenAPIValidation": True, "strategy": retry}
    spec = written(migrate(release(install=install, upgrade={"remediation": {"retries": 3}})))[
        "spec"
    ]
    assert spec["install"] == {
        "takeOwnership": False,
        "disableOpenAPIValidation": True,
        "strategy": retry,
    }
    assert spec["upgrade"]["remediation"] == {"retries": 3}


def test_sources_keep_fluxs_default_branch_and_polling():
    git = migrate(source("GitRepository"))
    assert written(git, "charts")["spec"]["ref"] == {"branch": "master"}
    oci = migrate(release(), source(type="oci", url="oci://registry.example/charts"))
    assert written(oci)["spec"]["chart"]["spec"]["interval"] == "5m"


@pytest.mark.parametrize("kind", ["HelmRepository", GIT])
def test_a_charts_interval_does_not_slow_a_source_that_flux_polled(kind):
    plan = migrate(release(chart=chart(kind, interval="12h")), source(kind, interval="1m"))
    assert "interval" not in written(plan)["spec"]["chart"]["spec"]


def test_options_that_share_a_yaml_anchor_are_each_converted():
    text = dump(release()) + "  install: &both {disableTakeOwnership: true}\n  upgrade: *both\n"
    ((_, body),) = flux_input.objects_in(text, "a.yaml")
    spec = written(migrate(body))["spec"]
    assert spec["install"]["takeOwnership"] is spec["upgrade"]["takeOwnership"] is False


def test_a_guard_against_pruning_is_kept_and_text_that_flux_leaves_is_no_variable():
    body, group = release(values={"script": "echo ${HOME}"}), "kustomize.toolkit.fluxcd.io"
    body["metadata"]["annotations"] = {f"{group}/{n}": "disabled" for n in ("prune", "substitute")}
    plan = migrate(body)
    assert written(plan)["metadata"]["annotations"] == body["metadata"]["annotations"]
    assert plan.notes == []


def test_a_release_that_flux_is_deleting_is_not_installed_again():
    body = release()
    body["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    plan = migrate(body)
    assert (plan.objects, plan.complete) == ([], False)


def test_an_account_that_must_read_a_credential_is_named():
    plan = migrate(release(serviceAccountName="deployer"), source(secretRef={"name": "login"}))
    (note,) = plan.notes
    assert "Secret apps/login" in note.text


def test_a_suffix_keeps_the_copies_on_the_hub_apart_too():
    entry = {"kind": "Secret", "name": "site"}
    objects = release(valuesFrom=[entry]), source(secretRef={"name": "login"})
    plan = migrate(*objects, suffix="-east", location="Hub")
    assert written(plan, "web-east")["spec"]["valuesFrom"][0]["name"] == "site-east"
    assert written(plan, "charts-east")["spec"]["secretRef"]["name"] == "login-east"
    assert "Secret apps/site to the hub, as site-east" in str(plan.steps)
    assert written(migrate(*objects, suffix="-east"), "web-east")["spec"]["valuesFrom"] == [
        entry | {"location": "Target"}
    ]


@pytest.mark.parametrize(
    ("name", "spec", "helm_name"),
    [
        ("web", {"releaseName": "shop"}, "shop"),
        ("web", {"targetNamespace": "apps"}, "apps-web"),
        (
            "with-a-long-release-name",
            {"targetNamespace": "a-very-long-target-namespace-name"},
            "a-very-long-target-namespace-name-with-a-b03372fdb640",
        ),
    ],
)
def test_helms_name_is_kept_even_under_a_suffix(name, spec, helm_name):
    plan = migrate(release(name, **spec, dependsOn=[{"name": "db"}]), suffix="-east")
    spec = written(plan, f"{name}-east")["spec"]
    assert spec["releaseName"] == helm_name
    assert spec["dependsOn"] == [{"name": "db-east"}]
    assert spec["chart"]["spec"]["sourceRef"]["name"] == "charts-east"
    assert written(plan, "charts-east")["kind"] == "HelmRepository"


@pytest.mark.parametrize(
    ("objects", "field", "severity"), UNHONOURED, ids=[u[1] for u in UNHONOURED]
)
def test_every_field_that_is_not_honoured_is_listed(objects, field, severity):
    plan = migrate(*objects)
    assert notes(plan)[field] is severity
    specs = [each["spec"] for each in plan.objects if each["kind"] == "HelmRelease"]
    suspended = {Severity.DIFFERS: [None], Severity.SUSPENDED: [True], Severity.LEFT_OUT: []}[
        severity
    ]
    assert [spec.get("suspend") for spec in specs] == suspended
    assert any("delete" in command for command in commands(plan)) == plan.complete


def test_a_refused_field_that_asks_for_what_is_done_anyway_needs_no_note():
    upgrade = {"chartNameChangeStrategy": "InPlaceUpdate", "preserveValues": False}
    spec = {"chart": chart(GIT, reconcileStrategy="Revision"), "postRenderStrategy": "combined"}
    plan = migrate(release(upgrade=upgrade, storageNamespace="apps", **spec), source(GIT))
    assert plan.notes == []


def test_whatever_depends_on_a_suspended_release_stays_with_flux():
    plan = migrate(
        release("db", upgrade={"preserveValues": True}),
        release("api", dependsOn=[{"name": "db"}]),
        release("web", dependsOn=[{"name": "api"}]),
        release("other"),
    )
    assert written(plan)["spec"]["suspend"]
    other = "helmreleases.helm.toolkit.fluxcd.io -n apps other"
    suspend = f"""kubectl patch {other} --type=merge -p '{{"spec":{{"suspend":true}}}}'"""
    assert commands(plan)[-4:] == [
        suspend,
        "kubectl apply -f FILE",
        "helmspoke wait release -n apps other",
        f"{suspend} && kubectl delete {other}",
    ]


@pytest.mark.parametrize("obstacle", [{"upgrade": {"preserveValues": True}}, {"timeout": "1w"}])
def test_what_a_release_that_stays_with_flux_depends_on_is_not_deleted(obstacle):
    plan = migrate(release("db"), release(dependsOn=[{"name": "db"}], **obstacle), release("other"))
    assert commands(plan)[-1].endswith("delete helmreleases.helm.toolkit.fluxcd.io -n apps other")
    assert "apps/db" in plan.steps[-1].text


def test_commands_for_fluxs_cluster_name_the_context_that_was_given(cli, tmp_path):
    entry = {"kind": "Secret", "name": "site"}
    web = release(targetNamespace="data", valuesFrom=[entry])
    text = report(cli, tmp_path, source(), web, args=["--context=east"])
    aimed = re.findall(r"kubectl --context=east (\w+)", text)
    assert aimed == ["annotate", "patch", "patch", "delete"]
    assert text.index("kubectl get -f FILE") < text.index("kubectl apply -f FILE")


def test_a_release_that_is_left_out_is_not_said_to_be_written(cli, tmp_path):
    web = release(timeout="${TIMEOUT}", postRenderStrategy="nohooks")
    text = report(cli, tmp_path, source(), web, code=3)
    assert "Written" not in text
    assert "${TIMEOUT}" in text
    assert "postRenderStrategy" in text


def test_expressions_are_carried_over_as_written():
    fields = {
        "healthCheckExprs": [HEALTH_CHECK],
        "dependsOn": [{"name": "db", "readyExpr": "dep.spec.values.v == self.spec.values.v"}],
    }
    plan = migrate(release("db", values={"v": 1}), release(values={"v": 1}, **fields))
    assert {name: written(plan)["spec"][name] for name in fields} == fields
    assert plan.complete
    assert "must now be Ready as well" in plan.notes[-1].text
    assert "annotations" not in written(plan, "db")["metadata"]


@pytest.mark.parametrize(
    ("namespace", "values", "expression", "severity"),
    [
        ("data", {}, "dep.metadata.labels.v == self.spec.values.v", Severity.DIFFERS),
        ("data", {}, "dep.spec.chart.spec.version == '1'", Severity.DIFFERS),
        ("data", {"v": 1}, "dep.spec.values.v == 1", Severity.SUSPENDED),
        ("data", {}, "dep.metadata.annotations.v == '1'", Severity.SUSPENDED),
        ("data", {}, "dep.status.conditions.all(c, c.status == 'True')", Severity.DIFFERS),
        ("data", {}, "dep.status.lastAttemptedConfigDigest != ''", Severity.SUSPENDED),
        ("apps", {}, "dep.status.lastAttemptedConfigDigest != ''", Severity.DIFFERS),
        ("apps", {}, "dep.status.observedGeneration == dep.metadata.generation", Severity.DIFFERS),
        ("apps", {}, "dep.status.lastAppliedRevision == '1.0.0'", Severity.SUSPENDED),
        ("apps", {}, "self.status.observedGeneration > 0", Severity.SUSPENDED),
        ("apps", {"v": 1, "gone": None}, "dep.spec.?values.v.hasValue()", Severity.SUSPENDED),
    ],
)
def test_an_expression_that_would_miss_its_field_suspends(namespace, values, expression, severity):
    entry = {"name": "db", "namespace": namespace, "readyExpr": expression}
    objects = [release("db", namespace, values=values), release(dependsOn=[entry])]
    plan = migrate(*objects, source(), source(namespace=namespace))
    assert notes(plan) == {"spec.dependsOn[0].readyExpr": severity}
    shared = {"helmspoke.io/share-with": "apps"} if namespace == "data" else None
    assert written(plan, "db")["metadata"].get("annotations") == shared
    if shared and severity is Severity.DIFFERS:
        assert "data/db is shared with the namespace apps" in plan.notes[-1].text


def test_a_helmchart_and_beta_fields_become_their_equivalents():
    merge = {"kind": "Service", "metadata": {"name": "web", "labels": {"on": "y"}}}
    edit = {"target": {"kind": "Job"}, "patch": [{"op": "remove", "path": "/spec/x"}]}
    renderer = {"kustomize": {"patchesJson6902": [edit], "patchesStrategicMerge": [merge]}}
    ref = {"kind": "HelmChart", "name": "web", "namespace": "ops"}
    helm_chart = source("HelmChart", "web", "ops") | chart(valuesFile="a", valuesFiles=["b"])
    plan = migrate(
        release(chart=None, chartRef=ref, postRenderers=[renderer]),
        helm_chart,
        source(namespace="ops"),
    )
    spec = written(plan)["spec"]
    assert spec["chart"]["spec"]["valuesFiles"] == ["a", "b"]
    assert spec["chart"]["spec"]["sourceRef"]["namespace"] == "ops"
    first, second = spec["postRenderers"][0]["kustomize"]["patches"]
    assert parse_values(first["patch"].encode(), "patch") == merge
    assert second | {"patch": yaml.safe_load(second["patch"])} == edit
    assert written(plan, "charts")["metadata"]["annotations"] == {"helmspoke.io/share-with": "apps"}


REMOTE = {"kubeConfig": {"secretRef": {"name": "west-admin"}}}


@pytest.mark.parametrize(
    ("spec", "location", "values_at", "credential_at", "chore"),
    [
        ({}, None, {"location": "Target"}, "Target", "Suspend"),
        (
            {"targetNamespace": "data"},
            None,
            {"location": "Target", "namespace": "apps"},
            "Hub",
            "kubectl annotate secret -n apps site helmspoke.io/share-with=data",
        ),
        ({}, "Hub", {"location": "Hub"}, "Hub", "Secret apps/login to the hub"),
        (REMOTE, None, {"location": "Hub"}, "Hub", "Secret apps/site to the hub"),
        (REMOTE, "Target", {"location": "Target"}, "Target", "site to namespace apps of west"),
    ],
)
def test_inputs_stay_where_they_are_if_they_can(spec, location, values_at, credential_at, chore):
    entry = {"kind": "Secret", "name": "site"}
    plan = migrate(
        release(valuesFrom=[entry], **spec),
        source(secretRef={"name": "login"}),
        location=location,
        remotes={"west-admin": "west"},
    )
    assert written(plan)["spec"]["cluster"] == ("west" if spec is REMOTE else "east")
    assert written(plan)["spec"]["valuesFrom"] == [entry | values_at]
    assert written(plan, "charts")["spec"]["secretRef"]["location"] == credential_at
    assert chore.lower() in str(plan.steps).lower()


@pytest.mark.parametrize(
    ("paths", "inline", "kept", "severity"),
    [
        ([None, "db.host"], {"db": {"port": 1}}, [None, "db.host"], None),
        (["db.host"], {"db": {"host": "x"}}, ["db.host"], None),
        ([None, "hosts[0]"], {"hosts": ["x"]}, [None, "hosts[0]"], None),
        (["db.hosts[1]"], {"db": {"hosts": ["x"]}}, ["db.hosts[1]"], None),
        (["hosts[1]"], {"hosts": ["x"]}, ["hosts[1]"], Severity.SUSPENDED),
        ([None, "db.env[0].a"], {"db": {"env": []}}, [None, "db.env[0].a"], Severity.SUSPENDED),
        (["host"], {"host": "x"}, [], Severity.DIFFERS),
        (["db.port", "db.host"], {"db": {"host": "x"}}, ["db.port"], Severity.DIFFERS),
        (["db.host", None], {}, ["db.host", None], Severity.DIFFERS),
        ([None, "db.host"], {"db": {"host": "x"}}, [None, "db.host"], Severity.SUSPENDED),
    ],
)
def test_precedence_is_kept_or_the_difference_is_listed(paths, inline, kept, severity):
    entries = [{"kind": "ConfigMap", "name": "site", "targetPath": path} for path in paths]
    plan = migrate(release(valuesFrom=entries, values=inline))
    assert [e.get("targetPath") for e in written(plan)["spec"].get("valuesFrom", ())] == kept
    assert [note.severity for note in plan.notes] == ([severity] if severity else [])


def test_a_rehearsal_can_change_nothing_and_cuts_nothing_over():
    plan = migrate(release(dependsOn=[{"name": "db"}]), rehearse=True)
    spec = written(plan)["spec"]
    assert (spec["adopt"], spec["suspend"], "dependsOn" in spec) == (False, True, False)
    assert "fluxcd" not in str(commands(plan))


def test_a_field_of_the_wrong_type_never_crashes_the_conversion():
    def mangled(tree):
        for name in tree if isinstance(tree, dict) else range(len(tree)):
            inner = mangled(tree[name]) if isinstance(tree[name], dict | list) else ()
            for wrong in (None, 1, "x", [1], {"a": 1}, *inner):
                copy = tree.copy()
                copy[name] = wrong
                yield copy

    found, refused = flux_input.from_files([SHOP], None), 0
    for identity, body in found.items():
        body["spec"].pop("values", None)
        for spec in mangled(body["spec"]):
            plan = plan_flux(found | {identity: body | {"spec": spec}}, FluxOptions("east"))
            refused += not plan.complete
    assert refused > 100


def test_a_release_that_needs_attention_shows_in_the_exit_code(cli, tmp_path):
    (tmp_path / "a.yaml").write_text(dump(release()))
    done = cli("migrate", "flux", tmp_path, "--cluster=east", "-o", "json", code=3)
    assert json.loads(done.out)["items"][0]["spec"]["suspend"]
    assert "HelmRepository apps/charts is not in the input" in done.err
