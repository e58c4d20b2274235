"""The edge of the protocol: our dataclasses to and from protobuf, and the limits of a session."""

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
"""How many an idle peer sends in that time."""

MAX_REPORT_BYTES = 2 * 2**20
MAX_MESSAGE_BYTES = 8 * 2**20
CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
)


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
            )
            return pb.SessionResponse(assign=assign)
        case Uninstall():
            uninstall = pb.Uninstall(key=key, uid=order.uid, removal=order.removal)
            return pb.SessionResponse(uninstall=uninstall)
        case Forget():
            forget = pb.Forget(key=key, uid=order.uid, handover=order.handover)
            return pb.SessionResponse(forget=forget)
        case _:
            assert_never(order)


def decode_order(message: pb.SessionResponse) -> Order | None:
    """None for a heartbeat, or for a message of a newer protocol."""
    match message.WhichOneof("body"):
        case "assign":
            a = message.assign
            key, stamp = decode_key(a.key), decode_stamp(a.stamp)
            admitted, dependencies = dict(a.admitted), dict(a.dependencies)
            return Assign(key, stamp, a.desired, a.controls, admitted, a.look, dependencies)
        case "uninstall":
            u = message.uninstall
            return Uninstall(decode_key(u.key), u.uid, u.removal)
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
    """One that is too large fails its release here, as it could cost all of them the session."""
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
