"""Validation of an agent's messages, before the hub uses them. It does no I/O.

An invalid report fails only its own release and keeps the session, because the cause may just be
that the agent is newer than the hub.
"""

import binascii
import re
from collections.abc import Iterator, Mapping

from pydantic import ValidationError

from helmspoke_core import wire
from helmspoke_core.api.base import explain
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.assignment import Stamp
from helmspoke_core.faults import Reason
from helmspoke_core.report import MAX_OUTPUT_BYTES, Findings, Removed, Report
from helmspoke_proto.v1 import hub_pb2 as pb

MAX_RELEASES = 10_000
MAX_STATUS_BYTES = 256 * 2**10

_MAX_CONDITIONS = 16
_MAX_MESSAGE = 8000
_MAX_STAMP_PART = 128
_NAMESPACE = re.compile(r"[-a-z0-9]{1,63}")
_NAME = re.compile(r"[-.a-z0-9]{1,253}")
_DATA_KEY = re.compile(r"(?!\.\.|\.$)[-._a-zA-Z0-9]{1,253}")
_REASON = re.compile(r"[A-Za-z][A-Za-z0-9]{0,127}")
_LONG_NUMBER = re.compile(r":-?\d{16}")


class ProtocolViolation(Exception):
    """A message that no agent of any version sends. It ends the session."""


def validate_stamps(hello: pb.Hello) -> dict[Key, Stamp]:
    """The stamps of the assignments that the agent has."""
    if len(hello.held) > MAX_RELEASES:
        raise ProtocolViolation(f"an agent may hold at most {MAX_RELEASES} releases")
    stamps = wire.decode_held(hello)
    for key, stamp in stamps.items():
        _check_header(key, stamp)
    return stamps


def validate_answer(message: pb.SessionRequest) -> Report | Removed | None:
    """The answer in `message`. None for any other message, also one of a newer protocol."""
    match message.WhichOneof("body"):
        case "report":
            key, stamp = (
                wire.decode_key(message.report.key),
                wire.decode_stamp(message.report.stamp),
            )
            _check_header(key, stamp)
            return Report(key, stamp, validate_findings(message.report.document))
        case "removed":
            removed = Removed(wire.decode_key(message.removed.key), message.removed.uid)
            _check_header(removed.key, Stamp(uid=removed.uid))
            return removed
    return None


def validate_findings(document: bytes) -> Findings:
    """The findings in a report. If they can't be stored in status, a failure that says why."""
    if len(document) > wire.MAX_REPORT_BYTES:
        return _refused(f"it exceeds {wire.MAX_REPORT_BYTES >> 20} MiB")
    try:
        findings = Findings.model_validate_json(document)
    except ValidationError as error:
        return _refused(explain(error)[:500])
    flaw = next(_status_flaws(findings), None) or next(output_flaws(findings.outputs), None)
    return _refused(flaw) if flaw else findings


def _check_header(key: Key, stamp: Stamp) -> None:
    if not (_NAMESPACE.fullmatch(key.namespace) and _NAME.fullmatch(key.name)):
        raise ProtocolViolation("a release's key is not a Kubernetes name")
    if max(map(len, (stamp.desired, stamp.controls, stamp.uid))) > _MAX_STAMP_PART:
        raise ProtocolViolation("a stamp is too long")


def _status_flaws(findings: Findings) -> Iterator[str]:
    if len(findings.conditions) > _MAX_CONDITIONS:
        yield f"it has more than {_MAX_CONDITIONS} conditions"
    for condition in findings.conditions:
        if not _REASON.fullmatch(condition.reason):
            yield "a condition's reason is not one word"
        if len(condition.message) > _MAX_MESSAGE:
            yield f"a condition's message exceeds {_MAX_MESSAGE} characters"
    if findings.workloads and len(findings.workloads.restarting) > _MAX_MESSAGE:
        yield f"its note on a restarting container exceeds {_MAX_MESSAGE} characters"
    status = findings.model_dump_json(exclude={"outputs"}, exclude_none=True)
    if len(status) > MAX_STATUS_BYTES:
        yield f"its status exceeds {MAX_STATUS_BYTES >> 10} KiB"
    numbers = _numbers(findings.observed.as_json()) if _LONG_NUMBER.search(status) else ()
    if any(abs(number) >= 2**53 for number in numbers):
        yield "a number is out of range"


def output_flaws(outputs: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    """Why the outputs that an agent has sent can't be copied to the hub."""
    size = 0
    for data in outputs.values():
        for key, value in data.items():
            if not _DATA_KEY.fullmatch(key):
                yield "an output has a key that no ConfigMap may have"
            try:
                size += len(binascii.a2b_base64(value, strict_mode=True))
            except ValueError:
                yield "an output is not base64"
    if size > MAX_OUTPUT_BYTES:
        yield f"its outputs exceed {MAX_OUTPUT_BYTES >> 20} MiB"


def _numbers(value: object) -> Iterator[int]:
    if isinstance(value, int):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _numbers(part)


def _refused(flaw: str) -> Findings:
    message = (
        f"The hub refused the agent's report: {flaw}. If the agent is newer than the hub, "
        "upgrade the hub; if not, check who runs that agent"
    )
    return Findings(conditions=(Condition.of(READY, False, Reason.RECONCILE_ERROR, message),))
