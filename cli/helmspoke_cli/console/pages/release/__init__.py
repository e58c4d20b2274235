"""The screen of one release.

page        The handlers.
conditions  Its conditions, each with a tone.
history     Helm's revisions, and those that a rollback can go to.
inputs      Its sources, and the input that set each value.
relations   Its outputs, its dependencies and its dependents.
snapshot    Its live objects, Pods and Events, which the agent reads on request.
events      The Events that the hub has recorded about it.
"""

from helmspoke_cli.console.pages.release.page import routes

__all__ = ["routes"]
