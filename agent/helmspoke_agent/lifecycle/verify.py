"""Checks a Helm record that has no valid seal against the live objects and the chart.

Helm deletes the objects that the last record lists, and creates its hooks, with the release's
rights. Whoever wrote that record may have fewer rights. So whatever can't be confirmed is removed
from the record before Helm reads it.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.compare import comparable, comparable_objects
from helmspoke_agent.lifecycle.context import ReleaseContext
from helmspoke_agent.lifecycle.drift import is_as_applied
from helmspoke_agent.lifecycle.run_helm import delay_reporter
from helmspoke_agent.ownership.inventory import live_metadata
from helmspoke_agent.ownership.record import OwnerRecord
from helmspoke_core.api.base import Json
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import Document, ObjectRef, belongs_to, read_documents
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Record

_REFUSAL_STATUSES = (400, 403, 409, 422)


class _Confirmed(IntEnum):
    """How much is confirmed about an object that a record lists."""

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
    """Remove from a record the objects that neither the cluster nor `rendered` confirms.

    `rendered` is a dry run of the wanted chart and values, if the record has the same ones. No live
    object can confirm a hook, so the record gets the hooks of `rendered`, or none.
    """
    wanted = await comparable_objects(rendered) if rendered else {}
    [documents] = await read_documents([record.manifest], record.key.namespace)
    verdicts = await asyncio.gather(*(_confirm_all(target, each, wanted) for each in documents))
    kept = [each.text for each, verdict in zip(documents, verdicts, strict=True) if verdict]
    manifest = record.manifest if all(verdicts) else "---".join(kept)
    hooks = rendered.hooks if rendered else []
    if rendered and rendered.hook_contents == record.hook_contents:
        hooks = record.hooks  # The same hooks, but with the results of their last runs.
    complete = sum(len(each.objects) for each in documents) >= len(wanted)
    sound = complete and all(verdict is _Confirmed.CONTENT for verdict in verdicts)
    return VerifiedRecord(record.with_content(manifest, hooks), sound)


async def make_safe_for_helm(context: ReleaseContext, owner: OwnerRecord, history: History) -> None:
    """Verify and rewrite the unsealed records that Helm would act on: the newest and the deployed.

    Call this before each Helm command on an existing history.
    """
    target, sealer = context.target, context.sealer
    if not history.unread and all(sealer.trusts(record, owner) for record in history):
        return
    if any(entry.status == "deployed" for entry in history.unread):
        raise Fault(
            Reason.STATE_ERROR,
            f"Helm release {target.release} has more deployed revisions than the agent can read: "
            "delete the records of the older ones",
        )
    used = [history[0], *(record for record in history[1:] if record.may_be_deployed)]
    for record in used:
        if not sealer.trusts(record, owner):
            await _rewrite(target, record, sealer.trusts_hooks(record, owner))
    await _check_helm_reads(context, used)


async def _rewrite(target: Target, record: Record, with_all_hooks: bool) -> None:
    """Store the verified form of a record.

    A hook is kept if its objects are all in the release's namespace. The record is there too, so
    whoever wrote it can create such objects anyway.
    """
    hooks = record.hooks
    if not with_all_hooks:
        manifests = [hook.get("manifest", "") for hook in hooks]
        contents = zip(hooks, await read_documents(manifests, record.key.namespace), strict=True)
        hooks = [
            hook for hook, documents in contents if await _only_in_own_namespace(target, documents)
        ]
    safe = record.with_content((await verify_record(target, record, None)).record.manifest, hooks)
    if safe is not record:
        await target.storage().put(target.release.namespace, safe)


async def _check_helm_reads(context: ReleaseContext, records: Sequence[Record]) -> None:
    """Raise if Helm would use another record, which is unchecked, in place of one of `records`.

    It does so if it can't decode a record, or if an unread one claims to be newer than it is.
    """
    target, options = context.target, ["--output=json", "--max=1000000"]
    command = replace(target.command("history", options, "1m"), wants_output=True)
    command = replace(command, on_delay=delay_reporter(context, "Checking the history"))
    done = await target.cluster.helm.run(command)
    if done.code:
        raise Fault(
            Reason.STATE_ERROR,
            f"Helm could not list the history of {target.release}: if that lasts, see what "
            "`helm history` says",
        )
    listed = Counter(each["revision"] for each in await asyncio.to_thread(json.loads, done.stdout))
    if skipped := next((record for record in records if record.revision not in listed), None):
        raise Fault(
            Reason.STATE_ERROR,
            f"Helm can't read its record {skipped.storage_name} in namespace "
            f"{target.release.namespace}: restore or delete it",
        )
    if max(listed) > records[0].revision or max(listed.values()) > 1:
        raise Fault(
            Reason.STATE_ERROR,
            f"One of Helm's records of {target.release} holds another revision than its name or "
            "its labels say: compare them with `helm history`, and delete that one",
        )


async def count_confirmed(target: Target, record: Record, writer_namespace: str) -> tuple[int, int]:
    """How many of a record's objects are live and marked as the release's, and how many are not.

    No object in `writer_namespace` counts as confirmed: the record's writer can mark any of those.
    """
    [documents] = await read_documents([record.manifest], record.key.namespace)
    refs = [ref for document in documents for ref in document.objects]
    found = await asyncio.gather(*(_live(target, ref) for ref in refs))
    confirmed = sum(
        belongs_to(body, target.release) and body["metadata"].get("namespace") != writer_namespace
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
        if error.status not in (
            *_REFUSAL_STATUSES,
            500,
        ):  # A field that the kind doesn't have gives 500.
            raise
        unchanged = False
    return _Confirmed.CONTENT if unchanged else _Confirmed.OWNERSHIP


async def _live(target: Target, ref: ObjectRef) -> Json | None:
    """An object that the account may not read confirms nothing."""
    try:
        return await live_metadata(target, ref)
    except KubeError as error:
        if error.status not in _REFUSAL_STATUSES:
            raise
        return {"metadata": {}}


async def _only_in_own_namespace(target: Target, documents: Sequence[Document]) -> bool:
    for document in documents:
        if not document.plain:
            return False
        for ref in document.objects:
            kind = await target.cluster.discovery.kind(ref.api_version, ref.kind)
            if not (kind and kind.namespaced and ref.namespace == target.release.namespace):
                return False
    return True
