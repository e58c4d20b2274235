"""The Kubernetes user and groups that an ID token's claims stand for.

The console's account may impersonate anyone, so these checks are all that keeps a provider's user
from becoming `system:masters`. They apply to the whole name, after its prefix.
"""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from helmspoke_cli.console.settings import TeamSettings
from helmspoke_core.faults import UserError

LONGEST_NAME = 512
MOST_GROUPS = 1000

# A proxy may take a comma in a header for the start of another value.
_RESERVED = re.compile(r"(^|,)\s*system:", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Identity:
    """Whom the console impersonates. `left_out` counts the groups whose names are not safe."""

    name: str
    groups: tuple[str, ...]
    left_out: int = 0


def check_prefixes(settings: TeamSettings) -> None:
    """Raise `UserError` for a prefix that would make every name unsafe."""
    for flag, prefix in (
        ("--oidc-username-prefix", settings.oidc_username_prefix),
        ("--oidc-groups-prefix", settings.oidc_groups_prefix),
    ):
        if problem := _problem(prefix, "name"):
            raise UserError(f"{flag} is {prefix!r}, so each name {problem}: use one such as oidc:")


def identity_of(claims: Mapping[str, object], settings: TeamSettings) -> Identity:
    """Raises `UserError` if the claims name no user who may be impersonated."""
    claim, prefix = settings.oidc_username_claim, settings.oidc_username_prefix
    name = claims.get(claim)
    if not isinstance(name, str) or not name:
        raise UserError(
            f"the ID token has no text in its claim {claim}: "
            "check --oidc-username-claim and --oidc-scopes"
        )
    verified = claims.get("email_verified", True)
    if claim == "email" and verified is not True and verified != "true":
        raise UserError("the provider has not verified your email address: verify it there")
    if problem := _problem(prefix, name):
        raise UserError(f"your user name {problem}: use another account")
    claimed = _groups_in(claims, settings.oidc_groups_claim)
    safe = [each for each in claimed if not _problem(settings.oidc_groups_prefix, each)]
    groups = {_whole(settings.oidc_groups_prefix, each) for each in safe}
    if settings.oidc_groups:
        groups.intersection_update(settings.oidc_groups)
    if len(groups) > MOST_GROUPS:
        raise UserError(
            f"you are in {len(groups):,} groups, and the limit is {MOST_GROUPS:,}: "
            "name those that matter with --oidc-groups"
        )
    shared = tuple(sorted(map(sys.intern, groups)))  # Many sessions have the same groups.
    return Identity(_whole(prefix, name), shared, len(claimed) - len(safe))


def _groups_in(claims: Mapping[str, object], claim: str) -> list[str]:
    match claims.get(claim):
        case None:
            return []
        case str(group):
            return [group]
        case list(groups) if all(isinstance(each, str) for each in groups):
            return groups
    raise UserError(f"the ID token's claim {claim} is no list of names: check --oidc-groups-claim")


def _whole(prefix: str, name: str) -> str:
    return name if prefix == "-" else prefix + name


def _problem(prefix: str, name: str) -> str:
    """Why a name must not be impersonated. It is empty if it may be."""
    whole = _whole(prefix, name)
    if not name or len(whole) > LONGEST_NAME:
        return f"is empty, or has over {LONGEST_NAME} characters"
    if not whole.isprintable() or whole != whole.strip():  # HTTP drops a header's outer spaces.
        return "has a control character, or a space at either end"
    return "starts with system:, which Kubernetes reserves" if _RESERVED.search(whole) else ""
