"""A set revision pins its inputs, but gives no access to them."""

import base64
import gzip
import json

import pytest

from helmspoke_hub.set_revisions.model import id_of
from tests.sets.support import on_hub

SHARE_WITH = "helmspoke.io/share-with"


@pytest.mark.concurrent
def test_a_revision_ends_with_the_sharing_of_what_it_holds(fleet, sets):
    sets.join("east")
    owner = fleet.new_namespace()
    owner.hub.secret("token", {"value": "s3cret"}, annotations={SHARE_WITH: fleet.namespace})
    reads = {"valuesFrom": [on_hub("Secret", "token", "token", namespace=owner.namespace)]}
    web = sets.create("web", reads).ready()

    owner.hub.secret("token", {"value": "s3cret"})

    web.wait("AccessDenied", "not shared")
    web.child("east").wait("AccessDenied", "not shared")
    fleet.release("other", setRevision=web.status["revision"], **reads).wait("AccessDenied")


@pytest.mark.concurrent
def test_a_revision_that_the_hub_did_not_make_cannot_move_a_source(fleet, sets):
    sets.join("east")
    config = fleet.git("config", {"values.yaml": "from: config"})
    elsewhere = fleet.git("elsewhere", {"values.yaml": "from: elsewhere"})
    web = sets.create("web", {"valuesRef": [config.ref]}).ready()
    (secret,) = web.revision_secrets()
    (key, packed), revision = *secret["data"].items(), web.status["revision"]
    document = json.loads(gzip.decompress(base64.b64decode(packed)))
    document["contents"]["sources"][f"GitRepository {fleet.namespace}/config"]["url"] = (
        elsewhere.url
    )
    edited = json.dumps(document).encode()

    for name, claimed in (("resealed", id_of(edited)), ("misnamed", "0" * len(revision))):
        labels = secret["metadata"]["labels"]
        fleet.hub.secret(
            f"helmspoke-revision-{claimed}", {key: gzip.compress(edited)}, labels=labels
        )
        fleet.release(name, setRevision=claimed, valuesRef=[config.ref])

    fleet.existing("resealed").wait("StateError", "not sealed", "keeps what it runs")
    fleet.existing("misnamed").wait("StateError", "can't be read")
