"""Fixtures that run the command inside the test's process, which saves a second for each call."""

import socket
import sys
from dataclasses import dataclass

import pytest

from helmspoke_cli.main import main


@dataclass(frozen=True)
class Done:
    """The exit code and the output of one command."""

    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [line.split() for line in self.out.splitlines()]


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """A function `cli(*args, code=0)` that runs the command, with no cluster by default."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    for name in ("KUBERNETES_SERVICE_HOST", "FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)

    def call(*args, code=0):
        __tracebackhide__ = True
        monkeypatch.setattr(sys, "argv", ["helmspoke", *map(str, args)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer installs its own.
        with pytest.raises(SystemExit) as ended:
            main()
        done = Done(ended.value.code or 0, *capsys.readouterr())
        assert done.code == code, done
        return done

    return call


@pytest.fixture
def hub_cli(cli, fleet, monkeypatch, tmp_path):
    """`cli`, with a kubeconfig that selects the hub and the test's namespace."""
    config = fleet.hub.kubeconfig.read_text()
    default = f'"context": {{"namespace": "{fleet.namespace}", '
    (tmp_path / "hub").write_text(config.replace('"context": {', default))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "hub"))
    return cli


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
