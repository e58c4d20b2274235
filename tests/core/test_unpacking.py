"""Gzipped JSON, as it is stored in Secrets."""

import gzip

import pytest

from helmspoke_core.unpacking import TooLarge, pack_json, unpack_json

DOCUMENT = b'{"text": "%s"}' % (b"a" * 1000)


@pytest.mark.parametrize("limit", [None, len(DOCUMENT)])
def test_records_are_plain_gzip_in_both_directions(limit):
    assert gzip.decompress(pack_json(DOCUMENT)) == DOCUMENT
    assert unpack_json(gzip.compress(DOCUMENT), limit) == DOCUMENT


def test_a_packed_record_holds_no_timestamp():
    assert pack_json(DOCUMENT, level=6) == gzip.compress(DOCUMENT, compresslevel=6, mtime=0)


@pytest.mark.parametrize(
    ("document", "limit"),
    [(DOCUMENT, len(DOCUMENT) - 1), (b"[%s1]" % (b"[]," * 100), 1000)],
    ids=["too long", "too many items"],
)
def test_a_record_over_its_limit_is_refused(document, limit):
    with pytest.raises(TooLarge):
        unpack_json(pack_json(document), limit)
    assert unpack_json(pack_json(document), None) == document


@pytest.mark.parametrize("limit", [None, 2**20])
@pytest.mark.parametrize("packed", [DOCUMENT, pack_json(DOCUMENT)[:-4]], ids=["plain", "cut short"])
def test_a_damaged_record_is_refused(packed, limit):
    with pytest.raises(ValueError, match="not gzipped"):
        unpack_json(packed, limit)
