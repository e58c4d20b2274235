"""What S3 services and the tools that fill them do differently, against a real MinIO."""

import re

import pytest

from helmspoke_agent.sources.errors import Refused, Unavailable
from tests.sources import servers
from tests.sources.queries import WRONG, bad_artifact, read
from tests.sources.servers import Reply
from tests.sources.test_bucket import KEYS, Store


@pytest.fixture
def bucket(front, minio_port):
    store = Store(front(minio_port))
    store.put({"env/a.yaml": "a"})
    return store


def error(status, code, **headers):
    xml = f"<Error><Code>{code}</Code></Error>".encode()
    return Reply(status, {"Content-Type": "text/xml; charset=utf-8"} | headers, xml)


@pytest.mark.parametrize(
    "refusal",
    [error(403, "AccessDenied"), error(501, "NotImplemented"), Reply(403, body=b"Forbidden")],
)
async def test_keys_that_may_not_ask_for_the_region(sources, bucket, refusal):
    bucket.server.rules.append(lambda request, _: "location" in request.path and refusal)
    assert await read(sources, bucket.query(), "env/a.yaml") == "a"
    bucket.server.requests.clear()
    await sources.newest(bucket.query())
    assert [request.status for request in bucket.server.requests] == [200]


async def test_the_region_that_a_redirect_names_is_used(sources, bucket):
    moved = error(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-test-1"})
    bucket.server.rules += [
        lambda request, _: "location" in request.path and error(403, "AccessDenied"),
        lambda request, _: "/us-east-1/" in request.headers["Authorization"] and moved,
    ]
    assert await read(sources, bucket.query(), "env/a.yaml") == "a"


@pytest.mark.parametrize("key", ["env", "/top.yaml", "env/../up.yaml", "env/.", "./env", "."])
async def test_an_object_that_can_be_no_file_hides_no_other(sources, bucket, key):
    def listing(request, server):
        """MinIO stores no such keys, and S3 does."""
        if "list-type" not in request.path:
            return None
        reply = servers.forward(server.upstream, request)
        entry = re.search(rb"<Contents>.*</Contents>", reply.body)[0]
        empty = entry.replace(b"env/a.yaml", key.encode()).replace(b"<Size>1<", b"<Size>0<")
        reply.body = reply.body.replace(entry, empty + entry)
        return reply

    bucket.server.rules.append(listing)
    assert await read(sources, bucket.query(), "env/a.yaml") == "a"
    with bad_artifact("is a folder"):
        await read(sources, bucket.query(), "env")


async def test_a_request_to_slow_down_is_followed(sources, bucket):
    parts = ("location", "list-type", "a.yaml")
    slow_down = error(503, "SlowDown", **{"Retry-After": "0"})
    bucket.server.rules += [servers.at_first(slow_down, part=part) for part in parts]
    assert await read(sources, bucket.query(), "env/a.yaml") == "a"

    bucket.server.rules.append(lambda *_: error(503, "SlowDown", **{"Retry-After": "3600"}))
    with pytest.raises(Unavailable, match="SlowDown") as failure:
        await sources.newest(bucket.query())
    assert failure.value.retry_after == 3600


@pytest.mark.parametrize("changes", [{"auth": KEYS | {"secretkey": WRONG}}, {"bucketName": "none"}])
async def test_a_refusal_takes_one_request(sources, bucket, changes):
    with pytest.raises(Refused):
        await sources.newest(bucket.query(**changes))
    assert len(bucket.server.requests) == 1


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (401, "Unauthorized", Refused),
        (403, "AllAccessDisabled", Refused),
        (400, "InvalidArgument", Refused),
        (400, "RequestTimeout", Unavailable),
    ],
)
async def test_any_error_of_the_client_is_a_refusal_unless_it_may_pass(
    sources, bucket, status, code, kind
):
    bucket.server.rules.append(lambda *_: error(status, code))
    with pytest.raises(Unavailable, match=code) as failure:
        await sources.newest(bucket.query())
    assert type(failure.value) is kind
