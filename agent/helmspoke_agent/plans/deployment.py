"""Tries every write of a deployment or a rollback as a dry run, in the order of the real one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from helmspoke_agent.cluster.outputs import copied_whole
from helmspoke_agent.cluster.target import no_such_namespace
from helmspoke_agent.helm.arguments import ApplyOptions, applies_server_side
from helmspoke_agent.lifecycle.context import InputsContext, SpecContext
from helmspoke_agent.lifecycle.crd_files import objects_in_crds
from helmspoke_agent.lifecycle.observe import Observation
from helmspoke_agent.lifecycle.protect.doomed import upgrade_base
from helmspoke_agent.lifecycle.rendering import Rendering
from helmspoke_agent.lifecycle.run_helm import HelmError
from helmspoke_agent.lifecycle.who_waits import options_of
from helmspoke_agent.ownership import claims, inventory
from helmspoke_agent.ownership.pending_wait import Verb
from helmspoke_agent.plans import dry_run, outputs
from helmspoke_agent.plans.changes import Changes
from helmspoke_agent.plans.dry_run import Method, Outcome
from helmspoke_core.api import actions
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CONFIG_MAP, CRD, NAMESPACE, Key
from helmspoke_core.api.plan import Danger
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import (
    ObjectRef,
    belongs_to,
    helm_ownership,
    is_kept,
    kind_defined_by,
    metadata_map,
)
from helmspoke_helm.storage.record import Record

_DELETE_POLICY, _DELETED_FIRST = "helm.sh/hook-delete-policy", "before-hook-creation"


@dataclass(repr=False)
class DeploymentDryRun:
    """The dry runs of one install, upgrade or rollback. What they find is added to `changes`."""

    context: SpecContext
    observation: Observation
    action: Verb
    rendering: Rendering
    changes: Changes
    after_dependencies: bool
    returns_to: Record | None = None
    """For a rollback: the revision that `rendering` is of."""
    _created: set[tuple[str, str]] = field(default_factory=set)
    """The kind, in lower case, and the name of each object that would be there by now."""
    _defined: set[tuple[str, str]] = field(default_factory=set)
    """The group and kind of each CRD that would have been created or changed by now."""

    @property
    def _options(self) -> ApplyOptions:
        return options_of(self.context.spec, self.action)

    @property
    def _base(self) -> Record | None:
        """The revision whose objects Helm deletes. For a rollback it may be a failed one."""
        history = self.observation.history
        return history[0] if self.returns_to else upgrade_base(history)

    @cached_property
    def _produced(self) -> set[ObjectRef]:
        return {outputs.ref_of(each, self.context.target) for each in self.context.spec.produces}

    async def run(self) -> dict[ObjectRef, Outcome]:
        """Returns the outcomes of the objects that `produces` names. Raises `UserError`."""
        earlier = await inventory.objects_of(base) if (base := self._base) else {}
        context, options = self.context, self._options
        if isinstance(context, InputsContext) and not isinstance(options, actions.Rollback):
            await self._create_namespace(context)
            await self._create_outputs()
            await self._apply_crds(context, options.crds)
        await self._run_hooks(f"pre-{self.action}")
        produced = await self._apply_objects(earlier)
        await self._delete_objects(earlier)
        had = {ref[1:] for ref in earlier}
        # Helm refuses a manifest that has a new CRD with its objects. A later hook may use it.
        crds = (body for ref, body in self.rendering.objects.items() if ref[1:] not in had)
        self._defined.update(kind_defined_by(body) for body in crds if body["kind"] == CRD.name)
        await self._run_hooks(f"post-{self.action}")
        if self.context.spec.test.enable and not self.returns_to:
            await self.changes.add_hooks("test", self.rendering.hooks_for("test"))
        return produced

    async def _create_namespace(self, context: InputsContext) -> None:
        target, name = context.target, context.target.release.namespace
        try:
            if self.observation.owner or await target.kube.get_meta(NAMESPACE, Key("", name)):
                return
        except KubeError as error:
            if error.status != 403:
                raise
            return  # The account has rights in the namespace, so it is there.
        if not context.creates_namespace:
            if not self.after_dependencies:
                raise no_such_namespace(name)
        elif any(claims.is_own_namespace(ref, target.release) for ref in self.rendering.objects):
            self._created.add(("namespace", name))  # It is listed with the chart's objects.
        else:
            await self._create(
                ObjectRef("v1", "Namespace", "", name), NAMESPACE.body(Key("", name))
            )

    async def _create_outputs(self) -> None:
        target = self.context.target
        for produced in copied_whole(self.context.spec):
            ref = outputs.ref_of(produced, target)
            is_agents = produced.kind == "ConfigMap" and ref not in self.rendering.objects
            if is_agents and await target.get(ref, metadata_only=True) is None:
                await self._create(ref, CONFIG_MAP.body(ref.key))

    async def _create(self, ref: ObjectRef, body: Json) -> None:
        self.changes.public.add(ref)
        await self._note(await dry_run.create(self.context.target, ref, body))

    async def _apply_crds(self, context: InputsContext, policy: str) -> None:
        if policy == "Skip":
            return
        if isinstance(objects := await objects_in_crds(context), HelmError):
            message = "Helm can't read the chart's crds/: see what `helm show crds` says"
            raise Fault(Reason.ARTIFACT_FAILED, message)
        for ref in sorted(objects, key=lambda ref: ref.kind != CRD.name):
            body = objects[ref]
            if ref.kind != CRD.name:
                if self.action == "install" and not await context.target.get(
                    ref, metadata_only=True
                ):
                    await self._create(ref, body)
            elif policy == "CreateReplace" or not await context.target.get(ref, metadata_only=True):
                self.changes.public.add(ref)
                outcome = await dry_run.apply(context.target, ref, body, None, "server-side", {})
                if await self._note(outcome):
                    self._defined.add(kind_defined_by(body))

    async def _run_hooks(self, event: str) -> None:
        hooks = [] if self._options.disable_hooks else self.rendering.hooks_for(event)
        self._created.update(map(_kind_and_name, hooks))
        await self.changes.add_hooks(event, hooks)
        is_server_side = self._is_server_side
        for ref in hooks:
            body = self.rendering.hooks[ref]
            policy = metadata_map(body, "annotations").get(_DELETE_POLICY, _DELETED_FIRST)
            may_exist = is_server_side or _DELETED_FIRST in str(policy)
            await self._check(
                await dry_run.create(
                    self.context.target, ref, body, strict=is_server_side, may_exist=may_exist
                )
            )

    async def _apply_objects(self, earlier: Mapping[ObjectRef, Json]) -> dict[ObjectRef, Outcome]:
        target, objects = self.context.target, self.rendering.objects
        by_name = {ref[1:]: body for ref, body in earlier.items()}
        ownership, produced, options = helm_ownership(target.release), {}, self._options
        checks_owner = not (isinstance(options, actions.Rollback) or options.take_ownership)
        self._created.update(_kind_and_name(ref) for ref in objects if ref[1:] not in by_name)
        # The agent applies the CRDs of manifests before Helm runs.
        crds_first = self.context.spec.manifests is not None
        order = sorted(objects, key=lambda ref: crds_first and ref.kind != CRD.name)
        for ref in order:
            body = objects[ref]
            before = by_name.get(ref[1:])
            outcome = await dry_run.apply(target, ref, body, before, self._method, ownership)
            live = outcome.before
            if live and self._is_ceded(ref, live, earlier):
                await self.changes.add_ceded(ref)
                outcome = replace(outcome, after=live, refusal=None)
            elif live and not (before or self._may_have(ref, live)) and checks_owner:
                await self._fail(
                    ref,
                    "exists, and belongs to no or another release: delete it, or "
                    f"set {self.action}.takeOwnership",
                )
            elif await self._note(outcome) and ref.kind == CRD.name and (live or crds_first):
                self._defined.add(kind_defined_by(body))
            if ref in self._produced:
                produced[ref] = outcome
        return produced

    def _is_ceded(self, ref: ObjectRef, live: Json, earlier: Iterable[ObjectRef]) -> bool:
        context, owner, options = self.context, self.observation.owner, self._options
        if isinstance(options, actions.Rollback):
            return inventory.taken_by(live, context.target.release) is not None
        if claims.takes_back(owner, context.controls, options.take_ownership):
            return False
        had = chain(earlier, owner.ceded if owner else ())
        return claims.is_ceded(ref, live, context.target.release, had)

    def _may_have(self, ref: ObjectRef, live: Json) -> bool:
        release = self.context.target.release
        is_created = self.action == "install" and claims.is_created_namespace(ref, live, release)
        return is_created or belongs_to(live, release)

    @property
    def _is_server_side(self) -> bool:
        if isinstance(options := self._options, actions.Install):
            return options.server_side_apply
        was_server_side = (self.returns_to or self.observation.history[0]).server_side
        return applies_server_side(options.server_side_apply, was_server_side)

    @property
    def _method(self) -> Method:
        is_upgrade, options = self.action == "upgrade", self._options
        if not self._is_server_side:
            replaces = not isinstance(options, actions.Install) and options.force
            return "replace" if replaces else "client-side"
        # Helm takes over the fields of a client-side apply first, and a dry run can't do that.
        is_switching = is_upgrade and not self.observation.history[0].server_side
        return "client-side" if is_switching else "server-side"

    async def _delete_objects(self, earlier: Iterable[ObjectRef]) -> None:
        target, owner, objects = self.context.target, self.observation.owner, self.rendering.objects
        if self.action == "install":  # The agent deletes what earlier, failed installs have left.
            earlier = owner.inventory if owner and not owner.adopted else ()
        # Helm deletes all that its record lists. Of an unsealed one, the agent keeps only our own.
        base = self._base
        is_sealed = self.action != "install" and base and self.context.sealer.trusts(base, owner)
        staying, anywhere = {ref[1:] for ref in objects}, set(map(_kind_and_name, objects))
        for ref in earlier:
            if ref[1:] in staying or (live := await target.get(ref)) is None:
                continue
            if not live["metadata"].get("namespace") and _kind_and_name(ref) in anywhere:
                continue
            if is_kept(live):
                await self.changes.add_kept(ref)
            elif inventory.taken_by(live, target.release):
                await self.changes.add_ceded(ref)
            elif is_sealed or belongs_to(live, target.release):
                await self._note(await dry_run.delete(target, ref, live))
                if ref in self._produced:
                    self.changes.notes.append(
                        f"It would not be Ready: its output {ref.name} would be deleted"
                    )

    async def _note(self, outcome: Outcome) -> bool:
        """Returns whether the object changes."""
        await self._check(outcome)
        if outcome.before is None:
            self._created.add(_kind_and_name(outcome.ref))
        return await self.changes.add(outcome)

    async def _check(self, outcome: Outcome) -> None:
        if outcome.kind and not outcome.refusal:
            return
        if excuse := self._excuse(outcome):
            self.changes.notes.append(f"The cluster could not check the objects {excuse}")
        elif outcome.refusal:
            await self.changes.add_refusal(outcome)
        else:
            place = "the manifests" if self.context.spec.manifests else "the chart's crds/"
            await self._fail(
                outcome.ref,
                f"is of a kind that the cluster doesn't serve: put its CRD into {place}, "
                "or into a release that dependsOn names",
            )

    def _excuse(self, outcome: Outcome) -> str | None:
        """Why a refusal doesn't count, if its cause would be gone by the time of the real write."""
        ref, missing = outcome.ref, outcome.missing
        if ref.group_and_kind in self._defined:
            return "whose CRD would be created or changed first"
        resource, name = missing or ("", "")
        if any((resource.removesuffix(end), name) in self._created for end in ("", "s", "es")):
            return "that need a namespace or another object which would be created first"
        if self.after_dependencies and (missing or outcome.kind is None):
            return "that need a kind, a namespace or an object which a dependency must bring"
        return None

    async def _fail(self, ref: ObjectRef, problem: str) -> None:
        self.changes.refusals += 1
        message = f"{await self.changes.name_of(ref)} {problem}"
        self.changes.dangers.append(Danger(kind="Fails", message=message))


def _kind_and_name(ref: ObjectRef) -> tuple[str, str]:
    return ref.kind.lower(), ref.name
