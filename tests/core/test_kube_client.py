"""The Kubernetes client does not mistake a gateway's answer for the API server's."""

import json

import pytest

from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.kube.client import KubeError, connect
from tests.sources import servers


@pytest.mark.parametrize("body", [b"404 page not found", b'{"message": "no route"}'])
async def test_a_gateways_404_does_not_mean_that_a_secret_is_missing(tmp_path, body):
    with servers.Front(None, lambda *_: servers.Reply(404, body=body)) as gateway:
        config = {
            "clusters": [{"name": "c", "cluster": {"server": gateway.url}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(json.dumps(config))

        async with connect(tmp_path / "config") as kube:
            with pytest.raises(KubeError, match="HTTP 404"):
                await kube.get(SECRET, Key("apps", "login"))
