"""`helmspoke sandbox`, run as a user runs it."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from helmspoke_sandbox.sandbox import Sandbox
from tests.harness import eventually, run
from tests.sandbox.leftover_processes import survivors

COMMAND = (sys.executable, "-m", "helmspoke_cli", "sandbox")


@pytest.fixture
def folder(cluster_programs, tmp_path):
    folder = tmp_path / "a sandbox"
    yield folder
    Sandbox(folder).down()


def command(folder, *args, check=True):
    return run(*COMMAND, *args, "--dir", folder, check=check)


def complaint(done):
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return " ".join(done.stderr.split())


def test_a_sandbox_comes_up_stops_and_starts_a_service_and_goes_down_whole(folder):
    def described():
        return json.loads((folder / "sandbox.json").read_text())

    command(folder, "up", "--clusters=hub", "--agent-arg=--allow-secret-export")

    first = described()
    assert list(first) == ["kubeconfigs", "bin", "logs", "pids", "registry", "git", "files"]
    programs = {path.name for path in Path(first["bin"]).iterdir()}
    assert {"helm", "kubectl", "oras", "kustomize", "cosign"} <= programs
    assert "--allow-secret-export" in psutil.Process(first["pids"]["agent-hub"]).cmdline()
    kubectl = (Path(first["bin"], "kubectl"), "--kubeconfig", first["kubeconfigs"]["hub"])
    wait = ("wait", "--for=condition=Connected", "--timeout=0", "targetcluster/hub")
    run(*kubectl, f"--cache-dir={folder / 'cache'}", *wait)
    assert "a sandbox is running" in complaint(command(folder, "up", check=False))

    command(folder, "stop", "git", "--kill")
    assert "git" not in described()["pids"]
    command(folder, "start", "git")
    assert described()["git"] == first["git"]
    assert described()["pids"]["git"] != first["pids"]["git"]

    command(folder, "down")
    assert survivors(folder) == []
    assert described()["pids"] == {}


def test_a_failed_up_shows_the_cause_and_leaves_no_process(folder):
    failed = command(folder, "up", "--clusters=hub", "--hub-arg=--no-such-flag", check=False)

    assert "hub has exited" in complaint(failed)
    assert "--no-such-flag" in complaint(failed)
    assert survivors(folder) == []
    assert not (folder / "sandbox.json").exists()


@pytest.mark.parametrize(
    "sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
def test_an_interrupted_up_leaves_no_process(folder, sent):
    with subprocess.Popen([*COMMAND, "up", "--clusters=hub", "--dir", folder]) as up:
        eventually(lambda: Sandbox(folder).processes.log("apiserver-hub").exists())
        eventually(lambda: len(survivors(folder)) >= 5)
        up.send_signal(sent)

    assert up.returncode != 0
    if sent == signal.SIGKILL:
        eventually(lambda: not survivors(folder))
    assert survivors(folder) == []


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["up", "--clusters=East"], "'East' can't name a cluster"),
        (["up", "--clusters=a,a"], "listed twice"),
        (["up"], "is not a sandbox's"),
        (["down"], "holds no sandbox"),
    ],
)
def test_a_mistake_is_explained_and_harms_no_file(tmp_path, args, words):
    precious = tmp_path / "bin" / "precious"
    precious.parent.mkdir()
    precious.touch()

    assert words in complaint(command(tmp_path, *args, check=False))
    assert precious.exists()
