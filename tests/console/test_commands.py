"""A command that is copied from a page acts on that page's hub."""

import shlex

import typer

from helmspoke_cli.console.pages.why import steps_of
from helmspoke_cli.console.web.commands import aimed
from helmspoke_cli.main import app
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.diagnosis import remedy
from helmspoke_core.kube.client import Kube
from tests.cli.hub_objects import release
from tests.console import serving
from tests.console.reading import Part
from tests.console.screens import show_fleet

HUB = {"context": "my staging", "kubeconfig": "/hub"}
FLAGS = " --kubeconfig /hub --context 'my staging'"


def hub_of(command):
    """The hub that `helmspoke` reads from a command line."""
    parser, (_, *words) = typer.main.get_command(app), shlex.split(command)
    while hasattr(parser, "commands"):
        parser = parser.commands[words.pop(0)]
    parsed = parser.make_context("helmspoke", words).params
    return {name: str(parsed[name]) for name in HUB}


def test_every_command_on_every_screen_names_the_hub_once_unless_it_is_for_a_target():
    with serving.exhibit(**HUB) as exhibit:
        screens = [each for each in show_fleet(exhibit) if "absent" not in each]
        commands = {each for path in screens for each in Part(exhibit.get(path)).commands}
    for_targets = {each for each in commands if each.startswith("kubectl logs")}

    assert for_targets and not any("--context" in each for each in for_targets)
    assert len(commands - for_targets) > 10
    for each in commands - for_targets:
        assert each.endswith(FLAGS) and each.count(FLAGS) == 1, each
        assert each.startswith("kubectl") or hub_of(each) == HUB


def test_the_command_of_every_remedy_takes_those_flags():
    steps = (step for reason in Reason for step in steps_of(remedy(release("web", reason.value))))
    commands = {step.command for step in steps if step.command.startswith("helmspoke")}

    assert len(commands) > 5
    for each in commands:
        assert hub_of(aimed(each, Kube(None, None, "", **HUB))) == HUB
