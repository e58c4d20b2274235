"""An action's question: what it will do, the equal command, and what a confirmation stands for."""

import shlex
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.web.commands import hub_flags
from helmspoke_core.digests import digest
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.gates import hold_of, is_held, unhandled_request
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.fleet.reader import ObjectReader
from helmspoke_core.kube.client import Kube


@dataclass(frozen=True, slots=True)
class Asking:
    """What a question is made from.

    It is made twice: from the user's view to be shown, and from the API server to be carried out.
    """

    item: HubObject
    options: Mapping[str, str]
    """From the address, or from the form."""
    reader: ObjectReader
    """Where `item` came from."""
    view: View
    kube: Kube

    def command(self, verb: str, *flags: str) -> str:
        """The command that does `verb` to the object."""
        return self.quoted(verb, *command_argument(self.item.ref).split(), *flags)

    def quoted(self, *arguments: str) -> str:
        """A command for the console's hub."""
        return shlex.join(("helmspoke", *arguments, *hub_flags(self.kube)))


class PartlyDone(UserError):
    """An action of several writes has failed after the first."""


class Point(NamedTuple):
    """A sentence, in which backticks mark a command, and the items of its list."""

    text: str
    below: Sequence[str] = ()


class Switch(NamedTuple):
    """A flag of the command, as a checkbox."""

    name: str
    label: str
    hint: str
    on: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """One action on one version of an object."""

    verb: str
    """The words on its button."""
    title: str | None = None
    """The words before the object's name, if they are not those of the action."""
    command: str
    act: Callable[[], Awaitable[Sequence[str]]] | None
    """Does it, and returns the result and any notes. None: the user has yet to make a choice."""
    shown: Mapping[str, str] = field(default_factory=dict)
    """What the user confirms. The form returns it, and nothing is done if it has changed."""
    reach: str
    facts: Sequence[tuple[str, str]] = ()
    effects: Sequence[Point]
    warnings: Sequence[Point] = ()
    switches: Sequence[Switch] = ()
    plan: str | None = None
    """The address of its plan."""
    dangerous: bool = False
    details: Mapping[str, object] = field(default_factory=dict)
    """For the parts of the template that only this action has."""


def hold_token(item: HubObject) -> str:
    """What tells the rollback that holds an object from any other, before and after it is taken."""
    if not is_held(item):
        return ""
    if request := unhandled_request(item):
        return digest(request.token)
    if (hold := hold_of(item)) and hold.automatic:
        return digest([hold.to, hold.at])
    handled = item.status.get("handledRollbacks") or [item.status.get("lastHandledRollbackAt")]
    return digest(handled[0])


def outline(lines: Iterable[str]) -> list[Point]:
    """The lines that a command prints, with each indented one below the line that it belongs to."""
    points: list[tuple[str, list[str]]] = []
    for line in lines:
        if points and line.startswith(" "):
            points[-1][1].append(line.lstrip().removeprefix("- "))
        else:
            points.append((line, []))
    return [Point(*point) for point in points]


def sentence(text: str) -> str:
    """A command's message, which starts small and has no full stop, as a sentence."""
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith('.') else '.'}"
