"""Simulated agents for the hub's benchmarks."""

import asyncio
import contextlib
import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

import grpc

from helmspoke_agent.connection.requests import Responder
from helmspoke_agent.connection.session import retry_seconds
from helmspoke_agent.inputs.source_refs import used_sources
from helmspoke_core import pki, wire
from helmspoke_core.api.base import timestamp
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.plan import Danger, FieldChange, ObjectChange, ReleaseChange
from helmspoke_core.api.status import (
    HEALTHY,
    READY,
    RELEASED,
    Condition,
    Observed,
    Snapshot,
    SourceStatus,
)
from helmspoke_core.assignment import Assign, Desired, Stamp
from helmspoke_core.capabilities import Capability
from helmspoke_core.digests import digest
from helmspoke_core.faults import Reason
from helmspoke_core.kube.data import encode
from helmspoke_core.outbox import Outbox
from helmspoke_core.planning import PlanRequest, PlanResponse
from helmspoke_core.report import Findings, Removed, Report, Workloads
from helmspoke_core.service import background
from helmspoke_core.token import Token
from helmspoke_core.version import PROTOCOL, VERSION
from helmspoke_proto.v1 import hub_pb2 as pb
from helmspoke_proto.v1.hub_pb2_grpc import EnrolmentServiceStub, HubServiceStub

_OWN_CONNECTION = (*wire.CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1))
_REVISION = "1.0.0@sha256:" + hashlib.sha256(b"chart").hexdigest()


@dataclass
class SimulatedAgent:
    """An agent that enrols and keeps a real mTLS session, but reports success without Helm."""

    token: Token
    tell: Callable[..., None]
    """Gets the cluster at each handshake. For an assignment, also its key and its value `tag`."""
    reports: dict[Key, pb.SessionRequest] = field(default_factory=dict)
    """They are kept encoded, which spares the simulation most of the cost of a reconnect."""
    failures: int = 0
    spread: float = 0

    async def _enrol(self) -> grpc.ChannelCredentials:
        key, trust = pki.new_key(), self.token.ca_bundle.encode()
        request = pb.EnrollRequest(
            cluster=self.token.cluster,
            secret=self.token.secret,
            csr=pki.signing_request(key),
            cluster_uid=self.token.cluster,
        )
        credentials = grpc.ssl_channel_credentials(trust)
        while True:
            with contextlib.suppress(grpc.RpcError):
                async with grpc.aio.secure_channel(
                    self.token.enroll_address, credentials
                ) as channel:
                    reply = await EnrolmentServiceStub(channel).Enroll(request)
                return grpc.ssl_channel_credentials(trust, key, reply.certificate)
            await asyncio.sleep(0.2)

    async def run(self) -> None:
        instance, credentials = secrets.token_hex(8), await self._enrol()
        while True:
            try:
                address = self.token.address
                async with grpc.aio.secure_channel(
                    address, credentials, _OWN_CONNECTION
                ) as channel:
                    await self._session(channel, instance)
            except* (grpc.RpcError, asyncio.InvalidStateError):
                pass
            await asyncio.sleep(retry_seconds(self.failures, self.spread))
            self.failures += 1

    async def _session(self, channel: grpc.aio.Channel, instance: str) -> None:
        stream = HubServiceStub(channel).Session()
        hello = pb.Hello(
            protocol=PROTOCOL,
            version=VERSION,
            cluster_uid=self.token.cluster,
            instance=instance,
            capabilities=list(Capability),
            held=wire.encode_held(
                {key: wire.decode_stamp(each.report.stamp) for key, each in self.reports.items()}
            ),
        )
        await stream.write(pb.SessionRequest(hello=hello))
        if not isinstance(first := await stream.read(), pb.SessionResponse):
            return
        self.failures, self.spread = 0, first.welcome.reconnect_ms / 1000
        self.tell(self.token.cluster)
        outbox: Outbox[Removed | pb.SessionRequest] = Outbox()
        responder = Responder({Capability.PLAN: _plan}, outbox)
        for key, report in self.reports.items():
            outbox.put(key, report)

        async def send() -> None:
            heartbeat = pb.SessionRequest(heartbeat=pb.Heartbeat())
            while True:
                answer = await outbox.take()
                if isinstance(answer, Removed):
                    answer = wire.encode_answer(answer)
                await stream.write(answer or heartbeat)

        async with background() as start:
            start(send())
            while isinstance(message := await stream.read(), pb.SessionResponse):
                if isinstance(order := wire.decode_order(message), Assign):
                    if order.desired:
                        desired = Desired.model_validate_json(order.desired)
                        self.tell(self.token.cluster, order.key, desired.spec.values.get("tag", ""))
                        self.reports[order.key] = wire.encode_answer(_success(order, desired))
                        outbox.put(order.key, self.reports[order.key])
                elif order:
                    self.reports.pop(order.key, None)
                    outbox.put(order.key, Removed(order.key, order.uid))
                else:
                    responder.receive(message)


async def _plan(body: bytes) -> bytes:
    """An upgrade of ten Deployments and their ConfigMaps: about 12 KiB of diff.

    It has the cluster's own name in many places, and the name `c1` whatever the cluster is.
    """
    spec = Desired.model_validate_json(PlanRequest.model_validate_json(body).desired).spec
    tag, objects, dangers = spec.values.get("tag", ""), [], []
    for name in (f"service-{number}" for number in range(10)):
        container = f"spec.template.spec.containers[{name}]"
        host = f"{name}.{spec.cluster}.example.com"
        fields = (
            FieldChange(path=f"{container}.image", change="change", before="a:1", after=f"a:{tag}"),
            FieldChange(path=f"{container}.env[HOST]", change="add", after=f"value: {host}"),
            FieldChange(path=f"{container}.env[PRIMARY]", change="add", after="value: c1"),
        )
        lines = tuple(f"+route-{number}: https://{host}/{tag}" for number in range(12))
        config = (FieldChange(path="data[routes.yaml]", change="change", lines=lines),)
        objects += [
            ObjectChange(action="update", kind=kind, namespace="apps", name=name, fields=changed)
            for kind, changed in (("Deployment", fields), ("ConfigMap", config))
        ]
        dangers.append(Danger(kind="Restarts", message=f"The Pods of {name} would restart"))
    change = ReleaseChange(action="upgrade", dangers=tuple(dangers), objects=tuple(objects))
    return PlanResponse(change=change).model_dump_json(exclude_defaults=True).encode()


def _success(order: Assign, desired: Desired) -> Report:
    """A report as large as a real one with three Helm revisions. Each output is the value `tag`."""
    key = order.key
    (use,) = used_sources(desired, key.namespace).values()
    message = f"Helm upgrade of {key} with chart workload@1.0.0 succeeded (revision 3)"
    source = SourceStatus(
        kind="HelmRepository",
        name="charts",
        namespace=key.namespace,
        revision=_REVISION,
        selector=use.selector,
        pinned=bool(use.pin) or None,
    )
    observed = Observed(
        history=tuple(_snapshot(key, order.stamp, version) for version in (3, 2, 1)),
        sources=(source,),
        storage_driver="secret",
        last_attempted_generation=order.stamp.generation,
        last_attempted_revision_digest=_REVISION,
        last_attempted_revision="1.0.0",
        last_attempted_config_digest=order.stamp.desired,
        last_attempted_release_action="upgrade",
    )
    tag = encode({"value": desired.spec.values.get("tag", "").encode()})
    findings = Findings(
        conditions=(
            Condition.of(READY, True, Reason.UPGRADE_SUCCEEDED, message),
            Condition.of(RELEASED, True, Reason.UPGRADE_SUCCEEDED, message),
            Condition.of(HEALTHY, True, Reason.WORKLOADS_READY, "All 4 objects are current"),
        ),
        workloads=Workloads(current=True),
        observed=observed,
        outputs={produced.name: tag for produced in desired.spec.produces},
        looked=order.look,
    )
    return Report(key, order.stamp, findings)


def _snapshot(key: Key, stamp: Stamp, version: int) -> Snapshot:
    return Snapshot(
        **key._asdict(),
        version=version,
        status="deployed" if version == 3 else "superseded",
        action="upgrade",
        chart_name="workload",
        chart_version="1.0.0",
        digest=digest([stamp.desired, version, "manifest"]),
        config_digest=digest([stamp.desired, version, "values"]),
        first_deployed=timestamp(),
        last_deployed=timestamp(),
    )
