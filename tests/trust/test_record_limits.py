"""A Helm record's size is limited, and the agent reads it exactly as Helm does."""

import asyncio
import base64
import weakref

import pytest

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.manifests import MAX_OBJECTS, read_documents
from helmspoke_helm.offload import unpack_off_loop_if_large
from helmspoke_helm.storage.record import Record

RECORD = '{"name": "a", "version": 1, "info": {"status": "deployed"INFO}, "hooks": [{HOOK}]TOP}'


def decode(top="", info="", hook=""):
    text = RECORD.replace("TOP", top).replace("INFO", info).replace("HOOK", hook)
    return Record.decode("a.v1", base64.b64encode(text.encode()), {})


@pytest.mark.parametrize(
    "more",
    [
        {"top": ', "Manifest": ""'},
        {"top": ', "hoo\N{KELVIN SIGN}\N{LATIN SMALL LETTER LONG S}": []'},
        {"top": ', "hooks": []'},
        {"info": ', "STATUS": "failed"'},
        {"hook": '"Events": ["pre-delete"]'},
    ],
    ids=str,
)
def test_a_field_that_only_helm_would_read_is_damage(more):
    with pytest.raises(Fault, match="is damaged"):
        decode(**more)


def test_values_may_differ_in_case_alone():
    assert decode(top=', "config": {"Name": 1, "name": 2}').config == {"Name": 1, "name": 2}


def test_manifests_that_are_read_together_share_one_limit():
    half = "---\n" * (MAX_OBJECTS // 2)
    assert len(asyncio.run(read_documents([half], "apps"))[0]) > MAX_OBJECTS // 2

    with pytest.raises(Fault, match="split the chart"):
        asyncio.run(read_documents([half, half], "apps"))


def test_a_refusal_holds_nothing_of_what_was_unpacked():
    unpacked = weakref.WeakSet()

    def parse():
        unpacked.add(text := memoryview(b"large"))
        raise ValueError(text)

    def unpack(limit):
        try:
            parse()
        except ValueError:
            raise Fault(Reason.STATE_ERROR, "damaged") from None

    with pytest.raises(Fault, match="damaged") as refusal:
        asyncio.run(unpack_off_loop_if_large(10**6, unpack, 10**6))

    assert refusal.value and not unpacked
