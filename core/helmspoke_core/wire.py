"""The wire format: conversions between our dataclasses and protobuf, and a session's limits."""

from collections.abc import Iterator
from typing import assert_never

from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.assignment import Assign, Forget, Order, Stamp, Uninstall
from helmspoke_core.faults import Reason
from helmspoke_core.report import Findings, Removed, Report
from helmspoke_proto.v1 import hub_pb2 as pb

SILENCE_SECONDS = 30
"""A peer that has said nothing for this long is offline, unless the hub sets another time."""
HEARTBEATS = 4
"""How many heartbeats an idle peer sends in that time."""

MAX_REPORT_BYTES = 2 * 2**20
MAX_MESSAGE_BYTES = 8 * 2**20
FLOW_CONTROL_OPTIONS = (("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 2**20))
"""A fixed window. To size it itself, gRPC would follow each heartbeat with a ping."""
CHANNEL_OPTIONS = (
    *FLOW_CONTROL_OPTIONS,
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
)

MAX_OPEN_REQUESTS = 4
"""How many requests of the hub one agent works on at a time."""
MAX_BODY_BYTES = 8 * 2**20
"""The size limit of a request's body, and of a response's."""
PART_BYTES = 32 * 2**10
"""A body is sent in parts of this size, so that state messages can pass between them."""
MAX_UNACKNOWLEDGED = 2
"""How many messages of the request channel may be on their way, in each direction."""


def reconnect_seconds(agents: int, silence_seconds: float) -> float:
    """The time over which a fleet spreads its attempts to reconnect: a handshake takes 1 ms."""
    return min(agents / 1000, silence_seconds / HEARTBEATS)


def split_body(body: bytes) -> Iterator[tuple[bytes, bool]]:
    """The parts of a body, each with whether another follows. An empty body has one part."""
    for start in range(0, len(body) or 1, PART_BYTES):
        yield body[start : start + PART_BYTES], start + PART_BYTES < len(body)


def encode_order(order: Order) -> pb.SessionResponse:
    key = pb.Key(**order.key._asdict())
    match order:
        case Assign():
            assign = pb.Assign(
                key=key,
                stamp=pb.Stamp(**order.stamp._asdict()),
                desired=order.desired,
                controls=order.controls,
                admitted=order.admitted,
                look=order.look,
                dependencies=order.dependencies,
                approvals=order.approvals,
            )
            return pb.SessionResponse(assign=assign)
        case Uninstall():
            uninstall = pb.Uninstall(
                key=key, uid=order.uid, removal=order.removal, approvals=order.approvals
            )
            return pb.SessionResponse(uninstall=uninstall)
        case Forget():
            forget = pb.Forget(key=key, uid=order.uid, handover=order.handover)
            return pb.SessionResponse(forget=forget)
        case _:
            assert_never(order)


def decode_order(message: pb.SessionResponse) -> Order | None:
    """The order in `message`. None for any other message, also one of a newer protocol."""
    match message.WhichOneof("body"):
        case "assign":
            a = message.assign
            key, stamp = decode_key(a.key), decode_stamp(a.stamp)
            admitted, pins, approvals = dict(a.admitted), dict(a.dependencies), dict(a.approvals)
            return Assign(key, stamp, a.desired, a.controls, admitted, a.look, pins, approvals)
        case "uninstall":
            u = message.uninstall
            return Uninstall(decode_key(u.key), u.uid, u.removal, approvals=dict(u.approvals))
        case "forget":
            f = message.forget
            return Forget(decode_key(f.key), f.uid, f.handover)
    return None


def encode_answer(answer: Report | Removed) -> pb.SessionRequest:
    key = pb.Key(**answer.key._asdict())
    if isinstance(answer, Removed):
        return pb.SessionRequest(removed=pb.Removed(key=key, uid=answer.uid))
    document = _document(answer.findings)
    stamp = pb.Stamp(**answer.stamp._asdict())
    return pb.SessionRequest(report=pb.Report(key=key, stamp=stamp, document=document))


def _document(findings: Findings) -> bytes:
    """A report's JSON, or a failure if that is too large.

    Sending it would end the session, and so would harm every release of the cluster.
    """
    document = findings.model_dump_json(exclude_none=True).encode()
    if len(document) <= MAX_REPORT_BYTES:
        return document
    message = (
        f"The release's status and outputs exceed {MAX_REPORT_BYTES >> 20} MiB together: "
        "export less, with `keys`, or shorten the keys of its values"
    )
    ready = Condition.of(READY, False, Reason.RECONCILE_ERROR, message)
    return _document(Findings(conditions=(ready,), looked=findings.looked))


def encode_held(held: dict[Key, Stamp]) -> list[pb.Held]:
    return [
        pb.Held(key=pb.Key(**key._asdict()), stamp=pb.Stamp(**stamp._asdict()))
        for key, stamp in held.items()
    ]


def decode_held(hello: pb.Hello) -> dict[Key, Stamp]:
    return {decode_key(held.key): decode_stamp(held.stamp) for held in hello.held}


def decode_key(key: pb.Key) -> Key:
    return Key(key.namespace, key.name)


def decode_stamp(stamp: pb.Stamp) -> Stamp:
    return Stamp(stamp.desired, stamp.controls, stamp.uid, stamp.generation)
