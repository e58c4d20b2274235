"""The wheel, the images' pins, and the command that installs an agent."""

import hashlib
import json
import re
import runpy
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from helmspoke_core.version import VERSION
from helmspoke_sandbox.programs import GROUPS
from helmspoke_sandbox.publish import read_files
from helmspoke_sandbox.shipped import MANIFESTS
from tests.harness import run
from tests.shipping.pages import ROOT

CONSOLE = ROOT / "cli" / "helmspoke_cli" / "console"
IMAGE_PROGRAMS = runpy.run_path(str(ROOT / "scripts" / "image_programs.py"))


@pytest.mark.slow
def test_a_wheel_built_from_the_sdist_holds_the_manifests_the_examples_and_the_console(
    tools, tmp_path
):
    run(Path(sys.executable).with_name("uv"), "build", "--out-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    data = tmp_path / "site" / "helmspoke_sandbox" / "data"

    for folder in ("examples", "manifests"):
        assert read_files(ROOT / folder).items() <= read_files(data / folder).items()
    for folder in ("templates", "static"):
        shipped = tmp_path / "site" / CONSOLE.relative_to(ROOT / "cli") / folder
        assert read_files(shipped) == read_files(CONSOLE / folder)
    assert all(path.name.startswith("helmspoke") for path in (tmp_path / "site").iterdir())
    rendered = run("helm", "template", data / "manifests" / "hub").stdout
    assert "name: helmreleases.helmspoke.io" in rendered


def test_no_file_of_the_console_is_kept_from_a_build():
    """The wheel leaves out what Git ignores, and an image also what .dockerignore names."""
    files = [p for name in ("templates", "static") for p in (CONSOLE / name).rglob("*.*")]
    rules = (ROOT / ".dockerignore").read_text().splitlines()

    assert run("git", "-C", ROOT, "check-ignore", "--no-index", *files, check=False).stdout == ""
    assert "!cli" in rules
    assert [rule for rule in rules if rule[0] not in "!#"] == ["*", "**/__pycache__"]


def test_every_static_file_that_the_console_names_exists():
    named = {
        name
        for folder, pattern in (
            ("templates", r'"/static/([-\w./]+)"'),
            ("static", r'(?:url\(|"\./)([-\w./]+)'),
        )
        for content in read_files(CONSOLE / folder).values()
        for name in re.findall(pattern, content.decode())
    }

    assert {"console.js", "clock.js", "icons/ready.svg"} <= named
    assert named - read_files(CONSOLE / "static").keys() == set()


@pytest.mark.parametrize("chart", ["hub", "agent"])
def test_a_chart_has_the_products_version(chart):
    metadata = yaml.safe_load((MANIFESTS / chart / "Chart.yaml").read_text())
    assert metadata["version"] == metadata["appVersion"] == VERSION


def test_the_agents_image_has_the_programs_that_the_tests_run():
    pins = {"==".join(file.rsplit("-", 2)[:2]) for file, _ in IMAGE_PROGRAMS["PACKAGES"].values()}
    assert len(pins) == 4
    assert pins <= set(GROUPS["tools"])


def test_a_package_with_another_checksum_stops_the_build(tmp_path):
    package = tmp_path / "helm.conda"
    package.write_bytes(b"altered")
    with pytest.raises(SystemExit, match=hashlib.sha256(b"altered").hexdigest()):
        IMAGE_PROGRAMS["install"]("helm", package.as_uri(), "0" * 64, tmp_path)
    assert not (tmp_path / "helm").exists()


def test_the_dockerfiles_share_their_first_stages():
    hub, agent = (
        (ROOT / f"Dockerfile.{name}").read_text().partition("ARG BASE")[2].split("\nFROM ")
        for name in ("hub", "agent")
    )
    assert hub[:-1] == agent[: len(hub) - 1]
    assert "AS wheel" in hub[-2]


def test_the_printed_command_installs_the_image_beside_the_hubs_and_keeps_earlier_values(fleet):
    name, home = fleet.namespace, fleet.hub
    values = {
        "image": {"repository": "registry.example/team/helmspoke-hub", "tag": "7"},
        "agentValues": {"imagePullSecrets": [{"name": "it's ours"}]},
    }
    only = "--show-only=templates/agent-values.yaml"
    rendered = home.helm("template", MANIFESTS / "hub", only, "-f-", stdin=json.dumps(values))
    home.apply(yaml.safe_load(rendered))
    info = home.within("helmspoke-system").data("ConfigMap", "helmspoke-hub")
    home.config_map("helmspoke-hub", info | {"name": name})
    agent = fleet.east.within(f"{name}-agent")

    def install(*command, more=""):
        printed = json.loads(fleet.helmspoke("cluster", *command, "-n", name, "-ojson").stdout)
        run("sh", "-c", f"{printed['install']} {more}", env=agent.env)
        assert agent.data("Secret", "helmspoke-agent-token") == {"token": printed["token"]}

    try:
        install("add", name, more="--set rbac.clusterRole=view")
        install("token", name)

        pod = agent.get("Deployment", "helmspoke-agent")["spec"]["template"]["spec"]
        assert pod["containers"][0]["image"] == "registry.example/team/helmspoke-agent:7"
        assert pod["imagePullSecrets"] == [{"name": "it's ours"}]
        assert agent.find("ClusterRoleBinding", f"helmspoke-agent:{name}-agent:view")
    finally:
        home.delete("TargetCluster", name)
        agent.helm("uninstall", "helmspoke-agent", "--ignore-not-found")
        agent.delete("Namespace", agent.namespace)
