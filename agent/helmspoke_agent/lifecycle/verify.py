"""Checks a record that the agent can't vouch for against the live objects and the chart.

Helm deletes what the last record lists, and creates its hooks, with the release's rights. Whoever
wrote that record may have fewer. So what nothing confirms is taken out before Helm reads it.
"""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.drift import is_as_applied
from helmspoke_agent.lifecycle.render import comparable, comparable_objects
from helmspoke_agent.ownership.inventory import live_metadata
from helmspoke_agent.ownership.record import OwnerRecord
from helmspoke_agent.ownership.seals import Sealer
from helmspoke_core.api.base import Json
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import Document, ObjectRef, belongs_to, read_documents
from helmspoke_helm.storage.record import Record

_REFUSALS = (400, 403, 409, 422)


class _Confirmed(IntEnum):
    NOTHING = 0
    OWNERSHIP = 1
    """The live object's own Helm metadata names this release."""
    CONTENT = 2
    """Also, it is what the chart renders, or applying it would change nothing."""


@dataclass(frozen=True, slots=True)
class VerifiedRecord:
    """A record without the objects that nothing confirms."""

    record: Record
    sound: bool
    """Nothing was taken out, and all its content is confirmed. The agent may apply it again."""


async def verify_record(target: Target, record: Record, rendered: Record | None) -> VerifiedRecord:
    """`rendered` is a dry run of the wanted chart and values, if they are the record's.

    No live object can confirm a hook, so the record gets the hooks of `rendered`, or none.
    """
    wanted = await comparable_objects(rendered) if rendered else {}
    [documents] = await read_documents([record.manifest], record.key.namespace)
    verdicts = await asyncio.gather(*(_confirm_all(target, each, wanted) for each in documents))
    kept = [each.text for each, verdict in zip(documents, verdicts, strict=True) if verdict]
    manifest = record.manifest if all(verdicts) else "---".join(kept)
    hooks = rendered.hooks if rendered else []
    if rendered and rendered.hook_contents == record.hook_contents:
        hooks = record.hooks  # With their last runs.
    complete = sum(len(each.objects) for each in documents) >= len(wanted)
    sound = complete and all(verdict is _Confirmed.CONTENT for verdict in verdicts)
    return VerifiedRecord(record.with_content(manifest, hooks), sound)


async def make_safe_for_helm(
    target: Target, sealer: Sealer, owner: OwnerRecord, history: Sequence[Record]
) -> None:
    """Precedes each Helm command on a history. It acts on the newest or the deployed revision."""
    if all(sealer.vouches_for(record, owner) for record in history):
        return
    used = [history[0], *(record for record in history[1:] if record.may_be_deployed)]
    for record in used:
        if not sealer.vouches_for(record, owner):
            await _rewrite(target, record, sealer.vouches_for_hooks(record, owner))
    await _check_helm_reads(target, used)


async def _rewrite(target: Target, record: Record, with_all_hooks: bool) -> None:
    """It is in the release's namespace, so whoever wrote it can create its hooks there anyway."""
    hooks = record.hooks
    if not with_all_hooks:
        manifests = [hook.get("manifest", "") for hook in hooks]
        contents = zip(hooks, await read_documents(manifests, record.key.namespace), strict=True)
        hooks = [hook for hook, documents in contents if await _stay_at_home(target, documents)]
    safe = record.with_content((await verify_record(target, record, None)).record.manifest, hooks)
    if safe is not record:
        await target.storage().put(target.release.namespace, safe)


async def _check_helm_reads(target: Target, records: Sequence[Record]) -> None:
    """Helm passes over a record that it can't decode, and would act on an unchecked older one."""
    options = ["--output=json", "--max=1000000"]
    command = replace(target.command("history", options, "1m"), wants_output=True)
    done = await target.cluster.helm.run(command)
    if done.code:
        raise Fault(
            Reason.STATE_ERROR,
            f"Helm could not list the history of {target.release}: if that lasts, see what "
            "`helm history` says",
        )
    listed = {each["revision"] for each in await asyncio.to_thread(json.loads, done.stdout)}
    if skipped := next((record for record in records if record.revision not in listed), None):
        raise Fault(
            Reason.STATE_ERROR,
            f"Helm can't read its record {skipped.storage_name} in namespace "
            f"{target.release.namespace}: restore or delete it",
        )


async def count_confirmed(target: Target, record: Record, author: str) -> tuple[int, int]:
    """How many of a record's objects bear the release's name, and how many don't.

    None counts as confirmed in the namespace `author`, where the record's writer can mark any.
    """
    [documents] = await read_documents([record.manifest], record.key.namespace)
    refs = [ref for document in documents for ref in document.objects]
    found = await asyncio.gather(*(_live(target, ref) for ref in refs))
    confirmed = sum(
        belongs_to(body, target.release) and body["metadata"].get("namespace") != author
        for body in found
        if body
    )
    return confirmed, len(refs) - confirmed


async def _confirm_all(
    target: Target, document: Document, wanted: Mapping[ObjectRef, Json]
) -> _Confirmed:
    if not document.plain:
        return _Confirmed.NOTHING
    objects = document.objects.items()
    verdicts = [await _confirm(target, ref, body, wanted.get(ref)) for ref, body in objects]
    return min(verdicts, default=_Confirmed.CONTENT)


async def _confirm(target: Target, ref: ObjectRef, body: Json, wanted: Json | None) -> _Confirmed:
    live, as_rendered = await _live(target, ref), comparable(body) == wanted
    if live is None:
        return _Confirmed.CONTENT if as_rendered else _Confirmed.NOTHING
    if not belongs_to(live, target.release):
        return _Confirmed.NOTHING
    try:
        unchanged = as_rendered or await is_as_applied(target, ref, body)
    except KubeError as error:
        if error.status not in (*_REFUSALS, 500):  # A field that the kind doesn't have gives 500.
            raise
        unchanged = False
    return _Confirmed.CONTENT if unchanged else _Confirmed.OWNERSHIP


async def _live(target: Target, ref: ObjectRef) -> Json | None:
    """An object that the account may not read confirms nothing."""
    try:
        return await live_metadata(target, ref)
    except KubeError as error:
        if error.status not in _REFUSALS:
            raise
        return {"metadata": {}}


async def _stay_at_home(target: Target, documents: Sequence[Document]) -> bool:
    for document in documents:
        if not document.plain:
            return False
        for ref in document.objects:
            kind = await target.cluster.discovery.kind(ref.api_version, ref.kind)
            if not (kind and kind.namespaced and ref.namespace == target.release.namespace):
                return False
    return True
