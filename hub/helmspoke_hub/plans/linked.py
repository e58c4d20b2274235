"""Reads a ReleasePlan, and the plans of the same name that it is linked with in other namespaces.

Whoever could create a plan in a namespace has the right to plan there. So a plan covers another
namespace only if that has a plan of the same name, which lists the same namespaces.
"""

from dataclasses import dataclass

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import RELEASE_PLAN, Key, Meta
from helmspoke_core.api.plan import MAX_PLAN_BYTES, MAX_SPEC_BYTES, PlanSpec
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.cache import parse_resource
from helmspoke_core.kube.client import Kube
from helmspoke_core.planning import stored_bytes
from helmspoke_hub.plans.overlay import TooLarge
from helmspoke_hub.state.view import HubView

MAX_SPECS_BYTES = 16 * 2**20
"""The limit on the specs of linked plans together."""

_LEAST_ROOM = 64 * 2**10


@dataclass(frozen=True, slots=True)
class Plan:
    """One ReleasePlan that the hub can answer."""

    meta: Meta
    spec: PlanSpec
    room: int
    """The bytes that are left for its status."""


def follows_another(body: Json) -> bool:
    """Whether a plan is answered with the one that leads it, and not by itself."""
    namespaces = body.get("spec", {}).get("namespaces", [])
    return Key.of(body).namespace in namespaces[1:] and Key.of(body).namespace != namespaces[0]


def plan_in(body: Json) -> Plan:
    """Raises `Fault` if the plan is invalid, and `TooLarge`."""
    plan = parse_resource(RELEASE_PLAN, PlanSpec, body)
    namespaces = plan.spec.namespaces
    room = MAX_PLAN_BYTES - stored_bytes({k: v for k, v in body.items() if k != "status"})
    if len(plan.spec.model_dump_json(exclude_defaults=True).encode()) > MAX_SPEC_BYTES:
        raise TooLarge(f"The spec of {plan} exceeds {MAX_SPEC_BYTES >> 10} KiB: plan less at once")
    if room < _LEAST_ROOM:
        raise TooLarge(f"{plan} is so large that no result fits in it: plan less at once")
    if namespaces and (
        plan.key.namespace not in namespaces or len({*namespaces}) < len(namespaces)
    ):
        message = f"spec.namespaces of {plan} must have its own namespace, and each only once"
        raise Fault(Reason.INVALID_SPEC, message)
    return Plan(plan.meta, plan.spec, room)


async def followers_of(kube: Kube, view: HubView, leader: Plan, *, resumed: bool) -> list[Plan]:
    """The linked plans. Raises `Fault`, which says the same for one that is missing or differs.

    Pass `resumed` if an earlier hub began this plan. It may have answered some of the others.
    """
    followers, size, watched = [], 0, view.settings.watch_namespaces
    for namespace in leader.spec.namespaces[1:]:
        key = Key(namespace, leader.meta.key.name)
        is_watched = not watched or namespace in watched
        body = await kube.get(RELEASE_PLAN, key) if is_watched else None
        if not (
            body
            and body.get("spec", {}).get("namespaces") == list(leader.spec.namespaces)
            and view.is_ours(Meta.of(body))
            and (resumed or not body.get("status", {}).get("conditions"))
        ):
            raise Fault(
                Reason.PLAN_REFUSED,
                f"Namespace {namespace} has no open ReleasePlan {key.name} that this hub watches, "
                "with the same spec.namespaces: create the plan of the first namespace last",
            )
        followers.append(plan_in(body))
        if (size := size + MAX_PLAN_BYTES - followers[-1].room) > MAX_SPECS_BYTES:
            limit = f"{MAX_SPECS_BYTES >> 20} MiB"
            raise TooLarge(f"The plan's specs exceed {limit} together: plan less at once")
    return followers
