"""The demo's flags, and its tour on the shared sandbox."""

import io
import re

import pytest
from rich.console import Console
from typer.testing import CliRunner

from helmspoke_cli.demo import present
from helmspoke_cli.main import app
from helmspoke_core.faults import UserError
from helmspoke_sandbox.tour import Tour


def test_the_tour_shows_web_following_its_inputs(fleet):
    west = fleet.west
    screen = io.StringIO()
    tour = Tour(fleet.sandbox, fleet.namespace)

    present(tour, Console(file=screen, width=200))

    rows = [re.split(r" {2,}", line.strip()) for line in screen.getvalue().splitlines()]
    assert [row[:3] for row in rows if len(row) == 4] == [
        ["hub", "web", "DependencyNotReady"],
        ["east", "conn", "db-0.east.example:5432"],
        ["hub", "db-conn", "db-0.east.example:5432"],
        ["west", "database", "db-0.east.example:5432"],
        ["west", "region", "us-west"],
        ["west", "greeting", "Hello from Git"],
        ["west", "admins", "platform-team"],
        ["west", "revision", "1"],
        ["east", "conn", "db-1.east.example:5432"],
        ["hub", "db-conn", "db-1.east.example:5432"],
        ["west", "database", "db-1.east.example:5432"],
        ["west", "revision", "2"],
        ["west", "admins", "platform-team, on-call"],
        ["west", "revision", "3"],
        ["east", "conn", "db-1.east.example:6432"],
        ["hub", "db-conn", "db-1.east.example:6432"],
        ["west", "database", "db-1.east.example:6432"],
        ["west", "revision", "4"],
    ]
    planned = (
        screen.getvalue().partition("$ helmspoke plan")[2].partition("The branch is merged")[0]
    )
    assert re.search(r"data.database: db-1.east.example:5432 \S+ db-1.east.example:6432", planned)
    assert "The Pods of StatefulSet db would restart" in planned
    assert len(re.findall(r"✓ .* \d+\.\d s", screen.getvalue())) == len(tour.steps())
    assert west.get("Deployment", "web")["status"]["readyReplicas"] == 2
    assert [reading.value for reading in tour.agents()] == ["Connected", "Connected"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--no-open"], "add --ui"),
        (["--listen=127.0.0.1:0"], "add --ui"),
        (["--ui", "--listen=nowhere"], "--listen"),
    ],
)
def test_a_bad_flag_is_refused_before_a_sandbox_starts(flags, complaint):
    result = CliRunner().invoke(app, ["demo", *flags])

    assert isinstance(result.exception, UserError)
    assert complaint in str(result.exception)
    assert result.output == ""
