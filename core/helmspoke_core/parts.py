"""Sends a session's large messages in parts, and puts them together again.

A peer gives up on a session in which nothing has arrived for a while. On a slow link, one large
message takes longer than that, but each of its parts does not.
"""

from collections.abc import Iterator
from typing import Generic, TypeVar

from google.protobuf.message import DecodeError

from helmspoke_core import wire
from helmspoke_proto.v1 import hub_pb2 as pb

M = TypeVar("M", pb.SessionRequest, pb.SessionResponse)

_LARGEST_WHOLE = 2 * wire.PART_BYTES
"""Above the size of the request channel's messages, which are parts already."""


def in_parts(message: M, peer_takes_parts: bool) -> Iterator[M]:
    """The messages to send in place of `message`."""
    if not peer_takes_parts or message.ByteSize() <= _LARGEST_WHOLE:
        yield message
        return
    for data, more in wire.split_body(message.SerializeToString()):
        yield type(message)(part=pb.Part(data=data, more=more))


class Assembler(Generic[M]):
    """Joins the parts that one session receives, into messages of at most `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._received = bytearray()

    def add(self, message: M) -> M | None:
        """The whole message, or None if more parts follow. Raises `ValueError` if it is bad."""
        if not message.HasField("part"):
            return message
        self._received += message.part.data
        if len(self._received) > self._max_bytes:
            raise ValueError(f"a message is over {self._max_bytes >> 20} MiB")
        if message.part.more:
            return None
        whole, self._received = bytes(self._received), bytearray()
        try:
            return type(message).FromString(whole)
        except DecodeError:
            raise ValueError("a message is not of this protocol") from None
