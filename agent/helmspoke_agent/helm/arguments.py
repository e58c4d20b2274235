"""Translates a release's options into Helm's command-line arguments.

Every value is joined to its flag with `=`, so no value can be read as another flag.
"""

from helmspoke_core.api import actions
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.assignment import Removal

ApplyOptions = actions.Install | actions.Upgrade | actions.Rollback


def command(verb: str, release: Key) -> list[str]:
    """The start of every command. `--debug` makes Helm log its progress, which the agent reads."""
    return [verb, release.name, f"--namespace={release.namespace}", "--debug"]


def install(spec: ReleaseSpec, *, agent_waits: bool = False, replace: bool = True) -> list[str]:
    """`replace` is needed if the release has a history. It makes Helm list that once more."""
    options = spec.install
    return [
        *_switches(replace=replace),
        "--skip-crds",
        *_apply(spec, options, options.server_side_apply, agent_waits),
        *_render(options, options.server_side_apply),
    ]


def upgrade(spec: ReleaseSpec, was_server_side: bool, *, agent_waits: bool = False) -> list[str]:
    server_side = applies_server_side(spec.upgrade.server_side_apply, was_server_side)
    return [
        "--reset-values",  # Otherwise, with empty values, Helm would reuse the previous values.
        *_apply(spec, spec.upgrade, server_side, agent_waits),
        *_render(spec.upgrade, server_side),
        *_update(spec, spec.upgrade, server_side),
    ]


def rollback(
    spec: ReleaseSpec, revision: int, was_server_side: bool, *, agent_waits: bool = False
) -> list[str]:
    server_side = applies_server_side(spec.rollback.server_side_apply, was_server_side)
    return [
        str(revision),
        *_apply(spec, spec.rollback, server_side, agent_waits),
        *_update(spec, spec.rollback, server_side),
    ]


def uninstall(removal: Removal) -> list[str]:
    options = removal.options
    return [
        f"--timeout={removal.timeout}",
        f"--cascade={options.deletion_propagation}",
        _wait(options.disable_wait, removal.legacy_wait),
        *_switches(no_hooks=options.disable_hooks, keep_history=options.keep_history),
    ]


def test(spec: ReleaseSpec) -> list[str]:
    filters = [f"--filter={'!' * f.exclude}name={f.name}" for f in spec.test.filters]
    return [f"--timeout={spec.test.timeout or spec.timeout}", *filters]


def _apply(
    spec: ReleaseSpec, options: ApplyOptions, server_side: bool, agent_waits: bool
) -> list[str]:
    no_wait = options.disable_wait or agent_waits
    return [
        f"--timeout={options.timeout or spec.timeout}",
        f"--server-side={str(server_side).lower()}",
        _wait(no_wait, spec.wait_strategy.name == "legacy"),
        *_switches(
            wait_for_jobs=not (no_wait or options.disable_wait_for_jobs),
            no_hooks=options.disable_hooks,
            force_conflicts=server_side,
        ),
    ]


def _render(options: actions.Install | actions.Upgrade, server_side: bool) -> list[str]:
    skip_check = options.disable_open_api_validation
    return _switches(
        disable_openapi_validation=server_side if skip_check is None else skip_check,
        skip_schema_validation=options.disable_schema_validation,
        take_ownership=options.take_ownership,
    )


def _update(
    spec: ReleaseSpec, options: actions.Upgrade | actions.Rollback, server_side: bool
) -> list[str]:
    return [
        f"--history-max={spec.max_history}",
        *_switches(
            force_replace=options.force and not server_side,
            cleanup_on_fail=options.cleanup_on_fail,
        ),
    ]


def applies_server_side(mode: actions.ServerSideApply, was_server_side: bool) -> bool:
    return was_server_side if mode == "auto" else mode == "enabled"


def _wait(disabled: bool, legacy: bool) -> str:
    return f"--wait={'hookOnly' if disabled else 'legacy' if legacy else 'watcher'}"


def _switches(**switches: bool) -> list[str]:
    return [f"--{name.replace('_', '-')}" for name, on in switches.items() if on]
