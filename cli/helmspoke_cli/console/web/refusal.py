"""The error that a handler raises for a page that it can't show."""

from typing import Self


class Refusal(Exception):
    """An HTTP status, what has happened, and what to do next."""

    def __init__(self, status: int, title: str, advice: str, command: str = "") -> None:
        super().__init__(title)
        self.status, self.title, self.advice, self.command = status, title, advice, command

    @classmethod
    def forbidden(cls, what: str, namespace: str = "", role: str = "helmspoke-viewer") -> Self:
        """The user may not read `what`, whether or not it exists."""
        where = f"in namespace {namespace}" if namespace else "with a ClusterRoleBinding"
        advice = f"Ask an administrator of the hub for the ClusterRole {role}, {where}."
        return cls(403, f"You may not read {what}", advice)
