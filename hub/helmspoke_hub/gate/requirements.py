"""What `dependsOn` asks of a dependency beyond Ready: `healthy` and `readyExpr`.

Unlike Ready, they apply only to the entry's own dependency, and not to what that depends on.
"""

from dataclasses import dataclass, replace

from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.api.release import Dependency
from helmspoke_core.api.status import counts_as_ready, current_condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub import access
from helmspoke_hub.assignment.gate_fields import invalid_expression
from helmspoke_hub.gate import dependencies, variables
from helmspoke_hub.gate.dependencies import Blocker, why_command
from helmspoke_hub.gate.healthy_dependency import why_not_all_healthy, why_not_healthy
from helmspoke_hub.gate.release_state import release_state_of
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.expressions import ExpressionKey, Outcome, Question
from helmspoke_hub.state.objects import Release, ReleaseSet
from helmspoke_hub.state.tracker import Derived
from helmspoke_hub.state.view import HubView


@dataclass(frozen=True, slots=True)
class Requirements:
    """Whether a release's `healthy` and `readyExpr` fields let it change."""

    blocker: Blocker | None = None
    fault: Fault | None = None
    """Why a requirement can't be checked. The change is not sent."""
    questions: tuple[Question, ...] = ()
    """The expressions that must be evaluated."""


_MET = Requirements()
_REQUIREMENTS = Derived[Key, Requirements]("requirements")


def requirements_of(view: HubView, release: Release) -> Requirements:
    """Raises `Fault` if the release's spec can't be read."""
    if not any(entry.healthy or entry.ready_expr for entry in release.spec.depends_on):
        return _MET
    return view.cached(_REQUIREMENTS, release.key, lambda: _check(view, release))


def _check(view: HubView, release: Release) -> Requirements:
    view.subscribe_to(release)
    unparsed = {
        Question(key): _ref(release, entry)
        for entry in release.spec.depends_on
        if entry.ready_expr and not view.answer(key := ExpressionKey(release.key, entry.ready_expr))
    }
    found = _check_change(view, release)
    # A new expression must be parsed before the release is Ready, even if nothing else changes.
    must_parse = unparsed and not counts_as_ready(view.status(release), release.meta.generation)
    if must_parse and not (found.blocker or found.fault):
        found = replace(found, blocker=_undecided(next(iter(unparsed.values()))))
    return replace(found, questions=(*unparsed, *found.questions))


def _check_change(view: HubView, release: Release) -> Requirements:
    state = release_state_of(view, release)
    # Nothing can be sent to an absent agent, and a new hub doesn't know yet what that agent has.
    if state.presence is not Presence.ONLINE or state.assignment.fault or not state.has_change:
        return _MET
    if (ancestry := dependencies.ancestry_of(view, release)).cycle:
        return _MET
    if blocker := dependencies.first_blocker(view, ancestry.ancestors):
        return Requirements(blocker)
    try:
        each = [_check_entry(view, release, i) for i in range(len(release.spec.depends_on))]
    except Fault as fault:
        return Requirements(fault=fault.with_traceback(None))
    blockers = [found.blocker for found in each if found.blocker]
    return Requirements(
        min(blockers, key=lambda blocker: blocker.undecided, default=None),
        next((found.fault for found in each if found.fault), None),
        tuple(question for found in each for question in found.questions),
    )


def _check_entry(view: HubView, release: Release, index: int) -> Requirements:
    entry = release.spec.depends_on[index]
    ref = _ref(release, entry)
    single = view.release(ref.key) if ref.kind == "HelmRelease" else None
    dependency: Release | ReleaseSet | None = single or view.get(*ref)
    assert dependency, "it is Ready"
    if (entry.healthy or entry.ready_expr) and isinstance(dependency.parsed, str):
        return Requirements(Blocker(ref, "has a spec that this hub cannot read: upgrade the hub"))
    if entry.ready_expr:
        _check_readable(view, release, index, dependency)
    if entry.healthy and (gap := _health_gap(view, ref)):
        return Requirements(Blocker(ref, f"{gap}. See `{why_command(ref)}`"))
    if not entry.ready_expr:
        return _MET
    ready = current_condition(view.status(dependency), dependency.meta.generation)
    if not (ready and (ready.holds or ready.reason == Reason.CLUSTER_OFFLINE)):
        return Requirements(dependencies.not_ready(ref))
    if single and not variables.shows_last_report(view, single):
        return Requirements(_undecided(ref))
    return _check_expression(view, release, index, dependency)


def _health_gap(view: HubView, ref: Ref) -> str | None:
    dependency = view.get(*ref)
    assert dependency
    if ref.kind == "HelmRelease":
        return why_not_healthy(view, dependency)
    return why_not_all_healthy(view, dependency)


def _check_readable(
    view: HubView, release: Release, index: int, dependency: Release | ReleaseSet
) -> None:
    """Raise `Fault` unless it is shared. Enough booleans spell out whatever they can read."""
    reader, namespace = release.key.namespace, dependency.key.namespace
    if namespace != reader:
        what = f"{dependency}, which dependsOn[{index}].readyExpr reads,"
        access.check_not_hub(what, namespace, view.settings.namespace)
        access.check_shared(what, dependency.meta, reader)


def _check_expression(
    view: HubView, release: Release, index: int, dependency: Release | ReleaseSet
) -> Requirements:
    entry = release.spec.depends_on[index]
    ref = _ref(release, entry)
    question = variables.question_for(view, release, entry.ready_expr, dependency)
    answer = view.answer(question.key)
    if answer is None or not answer.is_for(question):
        questions: tuple[Question, ...] = (question,)
        # An old answer never opens the gate. It may keep it closed, so that status doesn't flap.
        if not answer or answer.outcome is Outcome.TRUE or answer.generation != question.generation:
            return Requirements(_undecided(ref), questions=questions)
    else:
        questions = ()
    name = f"dependsOn[{index}].readyExpr"
    match answer.outcome:
        case Outcome.TRUE:
            return _MET
        case Outcome.INVALID:
            return Requirements(fault=invalid_expression(index, answer.cause), questions=questions)
        case Outcome.FALSE:
            why = f"is Ready, but {name} is false: change either release, or the expression"
        case Outcome.NO_RESULT:
            why = (
                f"is Ready, but {name} has no result, because {answer.cause}: correct the "
                "expression, unless that will change"
            )
            if ref.key.namespace != release.key.namespace:
                why += ". An expression sees only some fields of another namespace's object"
    return Requirements(Blocker(ref, why), questions=questions)


def _undecided(ref: Ref) -> Blocker:
    return Blocker(ref, "is being checked with readyExpr", undecided=True)


def _ref(release: Release, entry: Dependency) -> Ref:
    return Ref(entry.kind, entry.key(release.key.namespace))
