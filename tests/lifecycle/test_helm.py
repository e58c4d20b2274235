"""The arguments that the agent gives Helm, and how it reads Helm's output."""

import os
import re
import sys

import pytest
import yaml

from helmspoke_agent.helm import arguments, postrender
from helmspoke_agent.helm.errors import error_text, known_failure, remedy_for
from helmspoke_agent.helm.program import Command, Helm
from helmspoke_core.accounts import AgentAccount
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.assignment import Removal
from helmspoke_core.faults import Reason
from helmspoke_helm.storage.drivers import chosen_driver
from tests.harness import ECHO, chart_files, hook, run
from tests.lifecycle.support import write_chart
from tests.networks.support import EXEC_V1, kubeconfig

LOGIN = {"apiVersion": EXEC_V1, "command": "login", "interactiveMode": "Never"}
APPLY = "--timeout=5m --server-side=true --wait=watcher --wait-for-jobs --force-conflicts"
DEFAULTS = {
    "install": f"{APPLY} --replace --skip-crds --disable-openapi-validation",
    "upgrade": f"{APPLY} --reset-values --history-max=5 --disable-openapi-validation",
    "rollback": f"7 {APPLY} --history-max=5",
    "uninstall": "--timeout=5m --cascade=background --wait=watcher",
    "test": "--timeout=5m",
}
CLIENT_SIDE = "--server-side=false -server-side=true -force-conflicts"

# The actions, their options, and the flags that must be present (--flag) or absent (-flag).
OPTIONS = [
    ("install upgrade rollback uninstall test", {"timeout": "9s"}, "--timeout=9s -timeout=5m"),
    (
        "install upgrade rollback",
        {"disableWait": True},
        "--wait=hookOnly -wait=watcher -wait-for-jobs",
    ),
    ("uninstall", {"disableWait": True}, "--wait=hookOnly -wait=watcher"),
    ("install upgrade rollback", {"disableWaitForJobs": True}, "-wait-for-jobs"),
    ("install upgrade rollback uninstall", {"disableHooks": True}, "--no-hooks"),
    ("install upgrade", {"takeOwnership": True}, "--take-ownership"),
    ("install upgrade", {"disableSchemaValidation": True}, "--skip-schema-validation"),
    ("install upgrade", {"disableOpenAPIValidation": False}, "-disable-openapi-validation"),
    ("install", {"serverSideApply": False}, f"{CLIENT_SIDE} -disable-openapi-validation"),
    ("install", {"serverSideApply": False, "disableOpenAPIValidation": True}, CLIENT_SIDE),
    ("upgrade", {"serverSideApply": "disabled"}, f"{CLIENT_SIDE} -disable-openapi-validation"),
    ("rollback", {"serverSideApply": "disabled", "force": True}, f"{CLIENT_SIDE} --force-replace"),
    ("upgrade rollback", {"force": True}, ""),
    ("upgrade rollback", {"cleanupOnFail": True}, "--cleanup-on-fail"),
    ("uninstall", {"keepHistory": True}, "--keep-history"),
    (
        "uninstall",
        {"deletionPropagation": "foreground"},
        "--cascade=foreground -cascade=background",
    ),
    (
        "test",
        {"filters": [{"name": "a"}, {"name": "b", "exclude": True}]},
        "--filter=name=a --filter=!name=b",
    ),
]


def spec_of(**fields):
    return ReleaseSpec.model_validate({"cluster": "east", **fields})


def flags(verb, was_server_side=True, **fields):
    spec = spec_of(**fields)
    return {
        "install": lambda: arguments.install(spec),
        "upgrade": lambda: arguments.upgrade(spec, was_server_side),
        "rollback": lambda: arguments.rollback(spec, 7, was_server_side),
        "uninstall": lambda: arguments.uninstall(Removal.of(spec, Key("apps", "web"), None)),
        "test": lambda: arguments.test(spec),
    }[verb]()


@pytest.mark.parametrize(
    ("verb", "options", "changes"),
    [(verb, *row) for verbs, *row in OPTIONS for verb in verbs.split()],
)
def test_an_option_changes_just_its_flags(verb, options, changes):
    come = {flag for flag in changes.split() if flag.startswith("--")}
    go = {f"-{flag}" for flag in set(changes.split()) - come}

    assert set(flags(verb, **{verb: options})) == set(DEFAULTS[verb].split()) - go | come


def test_the_releases_own_fields_reach_each_action():
    fields = {"timeout": "1h", "maxHistory": 0, "waitStrategy": {"name": "legacy"}}
    for verb, defaults in DEFAULTS.items():
        expected = defaults.replace("5m", "1h").replace("max=5", "max=0")
        assert set(flags(verb, **fields)) == set(expected.replace("watcher", "legacy").split())


@pytest.mark.parametrize("verb", ["upgrade", "rollback"])
def test_auto_keeps_a_release_on_client_side_apply(verb):
    assert "--server-side=false" in flags(verb, False)
    assert "--server-side=true" in flags(verb, False, **{verb: {"serverSideApply": "enabled"}})


@pytest.mark.parametrize("verb", DEFAULTS)
def test_helm_knows_every_flag(tools, verb):
    rows = [options for verbs, options, _ in OPTIONS if verb in verbs.split()]
    used = {flag for options in rows for flag in flags(verb, **{verb: options})}

    command = arguments.command(verb, Key("apps", "web"))
    assert run("helm", *command, *used, "--help", check=False).returncode == 0


@pytest.mark.parametrize(
    ("stderr", "text"),
    [
        ("W0101 a warning\nError: UPGRADE FAILED: one\ntwo\n", "one\ntwo"),
        ("Error: INSTALLATION FAILED: says\nError: again\n", "says\nError: again"),
        ("", "Helm ended without saying why"),
    ],
)
def test_an_error_loses_helms_preamble(stderr, text):
    assert error_text(stderr) == text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("create: failed to create: Request entity too large: limit", Reason.RELEASE_TOO_LARGE),
        ('failed to create resource: ConfigMap "a" is invalid: []: Too long: may not', None),
        ('new release manifest: no matches for kind "A" in version "b/v1"', None),
        ('current release manifest: no matches for kind "A" in version "b/v1"', Reason.STATE_ERROR),
    ],
)
def test_only_faults_of_helms_record_get_a_remedy_of_their_own(text, reason):
    assert getattr(known_failure(text), "reason", None) == reason


def test_an_object_of_another_release_is_told_from_one_of_none():
    text = 'ConfigMap "a" exists and cannot be imported into the current release: invalid ownership'
    taken = f'{text}; key "meta.helm.sh/release-name" must equal "web": current value is "db"'
    assert "no Helm release" in remedy_for(text, Reason.INSTALL_FAILED)
    assert "another Helm release" in remedy_for(taken, Reason.UPGRADE_FAILED)
    assert remedy_for(taken, Reason.UPGRADE_FAILED).endswith("upgrade.takeOwnership: true")
    assert remedy_for("timed out", Reason.INSTALL_FAILED) == ""


def test_a_first_install_spares_helm_the_search_for_a_history_to_replace():
    assert "--replace" not in arguments.install(spec_of(), replace=False)


@pytest.mark.parametrize(("user", "is_spared"), [({}, True), ({"exec": LOGIN}, False)])
async def test_helm_loads_few_translations_unless_a_plugin_would_inherit_the_language(
    tools, tmp_path, monkeypatch, user, is_spared
):
    monkeypatch.setenv("LC_ALL", "")
    monkeypatch.setenv("LC_MESSAGES", "C")
    config = kubeconfig(tmp_path / "config", {"server": "https://127.0.0.1:1"}, user)
    helm = Helm(tmp_path / "helm", config, "secret", busy=1, waiting=1)

    done = await helm.run(Command(["version"], AgentAccount(), 60, env={"GODEBUG": "inittrace=1"}))

    allocations = re.findall(r"^init k8s.io/kubectl/pkg/cmd/get .* (\d+) allocs", done.stderr, re.M)
    assert [int(count) < 2000 for count in allocations] == [is_spared]


async def rendered(folder, templates, **fields):
    helm = Helm(folder / "helm", None, "secret", busy=1, waiting=1)
    assert (await helm.version()).startswith("v4.")
    chart = write_chart(folder / "chart", chart_files(templates, values={"workload": "ready"}))
    with postrender.renderer(spec_of(**fields), folder) as renderer:
        done = await helm.run(
            Command(
                ["template", "web", str(chart), *renderer.flags],
                AgentAccount(),
                60,
                wants_output=True,
            )
        )
        assert done.code == 0, renderer.explain(done.stderr)
    return {body["kind"]: body for body in yaml.safe_load_all(done.stdout) if body}


async def test_post_renderers_run_in_order_and_common_metadata_last(tools, tmp_path):
    merge = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "labels": {"tier": "patched"}},
        "spec": {"replicas": 2},
    }
    steps = (
        "- {op: test, path: /spec/replicas, value: 2}\n- {op: add, path: /spec/paused, value: true}"
    )
    first = {
        "patches": [{"patch": yaml.safe_dump(merge)}],
        "images": [{"name": "example", "newName": "mirror/example", "newTag": "1.0"}],
    }
    second = {
        "patches": [{"patch": steps, "target": {"kind": "Deploy.*", "labelSelector": "tier"}}],
        "images": [{"name": "mirror/example", "digest": "sha256:abc"}],
    }
    tricky = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: "0089", b: "y"}\n'

    objects = await rendered(
        tmp_path,
        ECHO | {"hook.yaml": hook("pre-install"), "secret.yaml": tricky},
        postRenderers=[{"kustomize": first}, {}, {"kustomize": second}],
        commonMetadata={"labels": {"tier": "true"}, "annotations": {"cost": "012"}},
    )

    deployment = objects["Deployment"]["spec"]
    assert (deployment["replicas"], deployment["paused"]) == (2, True)
    assert deployment["template"]["metadata"]["labels"] == {"release": "web"}
    for pod in (deployment["template"], objects["Pod"]):
        assert pod["spec"]["containers"][0]["image"] == "mirror/example@sha256:abc"
    for body in objects.values():
        assert body["metadata"]["labels"]["tier"] == "true"
        assert body["metadata"]["annotations"]["cost"] == "012"
    assert objects["Secret"]["stringData"] == {"a": "0089", "b": "y"}


async def test_a_chart_that_renders_nothing_can_be_post_rendered(tools, tmp_path):
    assert await rendered(tmp_path, {"off.yaml": ""}, commonMetadata={"labels": {"a": "b"}}) == {}


@pytest.mark.parametrize(
    ("flag", "variable", "driver"),
    [("", "", "secret"), ("", "configmaps", "configmap"), ("secret", "sql", "secret")],
)
def test_the_flag_then_the_variable_choose_the_driver(monkeypatch, flag, variable, driver):
    monkeypatch.setenv("HELM_DRIVER", variable)
    assert chosen_driver(flag) == driver


@pytest.mark.parametrize(
    ("helm", "env", "words"),
    [
        ("tools", {"HELM_DRIVER": "memory"}, "secret, configmap or sql"),
        ("tools", {"HELM_DRIVER": "sql"}, "needs HELM_DRIVER_SQL_CONNECTION_STRING"),
        ("tools", {"HELM_DRIVER_SQL_CONNECTION_STRING": "hunter2"}, "not a PostgreSQL connection"),
        ("helm3", {}, "needs Helm 4, but the helm on PATH is v3.19"),
    ],
)
def test_the_agent_refuses_to_start(programs, tmp_path, helm, env, words):
    path = {"PATH": f"{programs(helm)}{os.pathsep}{os.environ['PATH']}"}
    agent = [sys.executable, "-m", "helmspoke_cli", "agent", f"--kubeconfig={tmp_path}/none"]

    done = run(*agent, env=path | env, check=False)

    assert done.returncode != 0
    assert words in " ".join(done.stderr.split())
    assert "hunter2" not in done.stderr


@pytest.mark.concurrent
async def test_only_helms_lists_of_kinds_are_kept_in_memory(fleet, tools, tmp_path):
    helm = Helm(tmp_path / "helm", fleet.east.kubeconfig, "secret", busy=1, waiting=1)
    (memory := tmp_path / "memory").mkdir()
    helm.keep_discovery_in(memory)
    chart = write_chart(tmp_path / "chart", chart_files(ECHO))

    argv = ["install", "web", str(chart), f"--namespace={fleet.namespace}", "--dry-run=server"]
    done = await helm.run(Command(argv, AgentAccount(), 60))

    assert done.code == 0, done.stderr
    names = {file.name for file in memory.rglob("*") if file.is_file()}
    assert names == {"servergroups.json", "serverresources.json"}
