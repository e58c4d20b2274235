"""Large messages travel in parts, but only to a peer that takes them."""

import pytest

from helmspoke_core import wire
from helmspoke_core.parts import Assembler, in_parts
from helmspoke_proto.v1 import hub_pb2 as pb

LARGE = pb.SessionResponse(assign=pb.Assign(desired=bytes(4 * 2**20)))


def test_a_large_message_is_split_and_joined():
    parts, assembler = list(in_parts(LARGE, True)), Assembler(wire.MAX_MESSAGE_BYTES)

    assert max(len(each.part.data) for each in parts) == wire.PART_BYTES
    assert list(filter(None, map(assembler.add, parts * 3))) == [LARGE] * 3


def test_an_earlier_peer_and_the_request_channel_get_whole_messages():
    request = pb.SessionResponse(request=pb.Request(method="plan", body=bytes(wire.PART_BYTES)))

    assert list(in_parts(LARGE, pb.Hello().takes_parts)) == [LARGE]
    assert list(in_parts(request, True)) == [request]


def test_parts_that_are_too_many_or_no_message_are_refused():
    with pytest.raises(ValueError, match="over 1 MiB"):
        list(map(Assembler(2**20).add, in_parts(LARGE, True)))
    with pytest.raises(ValueError, match="not of this protocol"):
        Assembler(2**20).add(pb.SessionRequest(part=pb.Part(data=b"\xff")))
