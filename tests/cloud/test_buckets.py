"""Buckets in the three clouds. S3 is a real MinIO, which checks each signature."""

import base64
import io
import json
import secrets
import time

import pytest
import time_machine
from minio import Minio
from minio.credentials import AssumeRoleProvider

from helmspoke_core.faults import Missing
from tests.cloud.clouds import BLOB, ELSEWHERE, GCS, S3, as_json
from tests.cloud.queries import AGENT, Account, cloud_query, pem
from tests.cloud.storage import AzureStorage, GoogleStorage
from tests.sources.publishing import HelmRepo, chart, under
from tests.sources.queries import bad_artifact, load_chart, not_ready, read
from tests.sources.servers import PASSWORD, USERNAME, Reply, forward

STORES = {"azure": (BLOB, AzureStorage), "gcp": (GCS, GoogleStorage)}
ENDPOINTS = {"azure": f"https://{BLOB}", "gcp": GCS}
ODD_KEY = "env/b ü+%&?#.yaml"
EMAIL = "charts@shop.iam.gserviceaccount.com"
both = pytest.mark.parametrize("provider", STORES)


@pytest.fixture
def files(clouds):
    """The content of the bucket `charts` in Azure and in Google Cloud."""
    files = {"values.yaml": b"top"}
    for host, storage in STORES.values():
        clouds.serve(host, storage(files, clouds.reader))
    return files


def bucket(provider, identity=None, **more):
    spec = {"endpoint": ENDPOINTS[provider], "bucketName": "charts"} | more
    return cloud_query("Bucket", provider, identity, **spec)


async def test_s3_with_a_role_whose_keys_are_renewed(sources, clouds, set_env, minio_port):
    name, address = f"charts.{secrets.token_hex(4)}", f"127.0.0.1:{minio_port}"
    client = Minio(address, USERNAME, PASSWORD, secure=False)
    client.make_bucket(name, "eu-test-1")
    client.put_object(name, "values.yaml", io.BytesIO(b"top"), 3)
    sts = AssumeRoleProvider(
        sts_endpoint=f"http://{address}",
        access_key=USERNAME,
        secret_key=PASSWORD,
        region="eu-test-1",
    )
    keys = sts.retrieve()
    clouds.aws_keys = (keys.access_key, keys.secret_key, keys.session_token)
    clouds.serve(S3, lambda request, _: forward(minio_port, request))
    set_env(clouds.workload_identity("aws"))
    clouds.lifetime = 1000
    start = time.time()

    for identity in (None, Account()):
        asked = cloud_query("Bucket", "aws", identity, endpoint=S3, bucketName=name)
        assert await read(sources, asked) == "top"
        before = len(clouds.seen("sts.eu-test-1.amazonaws.com"))
        with time_machine.travel(start + 850):  # MinIO allows a clock to be 900 s off.
            assert await read(sources, asked) == "top"
        assert len(clouds.seen("sts.eu-test-1.amazonaws.com")) > before
    assert len(clouds.server.seen("values.yaml")) == 2

    own = {"accesskey": USERNAME, "secretkey": PASSWORD}
    spec = {"endpoint": address, "bucketName": name, "insecure": True}
    assert await read(sources, cloud_query("Bucket", "aws", auth=own, **spec)) == "top"


@both
async def test_all_pages_under_the_prefix_are_read(sources, clouds, files, provider):
    large = secrets.token_hex(2**21 + 5)
    files |= {ODD_KEY: b"odd", "env/empty": b"", "env/large": large.encode()}
    files |= {"env/folder": b"", "env/folder/": b"", "env/folder/a": b"a"}
    asked = bucket(provider, Account(), prefix="env/")
    for key in (ODD_KEY, "env/empty", "env/large", "env/folder/a"):
        assert await read(sources, asked, key) == files[key].decode()
    with pytest.raises(Missing):
        await read(sources, asked, "env/absent")

    before = await sources.newest(asked)
    files["values.yaml"] = b"outside"
    assert await sources.newest(asked) == before
    files["env/large"] = b"small"
    assert await read(sources, asked, "env/large") == "small"


@both
async def test_a_chart_in_a_bucket_gives_its_dependency_no_token(
    sources, clouds, files, provider, tmp_path
):
    def serve(request, _):
        return Reply(200, body=(charts.folder / request.path.lstrip("/")).read_bytes())

    (charts := HelmRepo(tmp_path / "charts")).add("redis")
    clouds.serve(ELSEWHERE, serve)
    needs = {"name": "redis", "version": "1.x", "repository": f"https://{ELSEWHERE}"}
    files |= {k: v.encode() for k, v in under("app", chart(dependencies=[needs])).items()}
    found = await load_chart(sources, bucket(provider), path="app")
    assert (found.path / "charts/redis-1.0.0").is_dir()
    assert {request.headers["Authorization"] for request in clouds.seen(ELSEWHERE)} == {None}


@both
async def test_a_failure_is_named_and_is_never_an_empty_bucket(limited, clouds, files, provider):
    sources, host = await limited(max_artifact_files=2), STORES[provider][0]
    clouds.readers = {AGENT}
    with not_ready("HTTP 403.*identity of ServiceAccount shop/deployer may read"):
        await sources.newest(bucket(provider, Account()))
    with not_ready("absent.*check bucketName"):
        await sources.newest(bucket(provider, bucketName="absent"))
    clouds.serve(host, lambda r, _: "values" in r.path and files.update({"values.yaml": b"new"}))
    with not_ready("changed during the download"):
        await read(sources, bucket(provider))
    files |= {"a": b"", "b": b""}
    with bad_artifact("--max-artifact-files=2"):
        await sources.newest(bucket(provider))
    for reply, message in (
        (Reply(200, {"Content-Type": "application/xml"}, b"<html/>"), "check endpoint"),
        (as_json(), "check endpoint"),
        (Reply(302, {"Location": f"https://{ELSEWHERE}"}), "HTTP 302"),
    ):
        clouds.serve(host, lambda *_, reply=reply: reply)
        with not_ready(message):
            await sources.newest(bucket(provider))
    assert not clouds.seen(ELSEWHERE)


async def test_azures_own_keys_work_with_any_endpoint(sources, clouds, front):
    def admits(request):
        is_signed = request.headers.get("Authorization", "").startswith("SharedKey emulated:")
        return is_signed or "sig=a%2Bb%3D" in request.path

    server = front(None, AzureStorage({"values.yaml": b"top"}, admits))
    place = {"endpoint": f"{server.url}/emulated", "insecure": True}
    for secret in ({"accountKey": base64.b64encode(b"key")}, {"sasKey": "?sv=2024&sig=a%2Bb%3D\n"}):
        assert await read(sources, bucket("azure", auth=secret, **place)) == "top"
    for secret, message in (
        ({"accountKey": "not base64"}, "accountKey is as Azure shows it"),
        ({"sasKey": "sv=2024&sig=wr0ng-s3cr3t"}, "HTTP 403"),
        ({"accesskey": "a"}, "needs the key accountKey, sasKey or clientId"),
    ):
        with not_ready(message):
            await sources.newest(bucket("azure", auth=secret, **place))
    assert not (clouds.tunnels or clouds.metadata.requests)


async def test_a_service_principal_in_the_secret(sources, clouds, files, cloud_authority, rsa_key):
    clouds.readers = {"robot"}
    robot = {"tenantId": "tenant", "clientId": "robot"}
    certificate = {"clientCertificate": pem(rsa_key) + cloud_authority.ca}
    for secret in (
        robot | {"clientSecret": PASSWORD, "authorityHost": "https://login.microsoftonline.com/"},
        robot | certificate | {"clientCertificateSendChain": "true"},
    ):
        assert await read(sources, bucket("azure", Account(), auth=secret)) == "top"
    for secret, message in (
        (robot | {"clientSecret": PASSWORD, "authorityHost": ELSEWHERE}, "authorityHost must be"),
        (robot | {"clientCertificate": "none"}, "check the Secret's .* clientCertificate"),
    ):
        with not_ready(message):
            await sources.newest(bucket("azure", Account(), auth=secret))
    assert not clouds.seen(ELSEWHERE)


async def test_only_the_agents_own_releases_may_name_an_identity_of_the_node(
    sources, clouds, files
):
    clouds.readers = {"node"}
    with not_ready("identity of the agent's node"):
        await sources.newest(bucket("azure", Account(), auth={"clientId": "node"}))
    assert not clouds.metadata.requests
    assert await read(sources, bucket("azure", auth={"clientId": "node"})) == "top"


async def test_of_googles_json_only_the_key_is_used(sources, clouds, files, rsa_key, tmp_path):
    clouds.readers = {EMAIL}
    key = {"type": "service_account", "client_email": EMAIL, "private_key": pem(rsa_key).decode()}
    urls = {"token_uri": f"https://{ELSEWHERE}", "universe_domain": ELSEWHERE}
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        secret = {"serviceaccount": json.dumps(key | urls, indent=1).encode(encoding)}
        assert await read(sources, bucket("gcp", Account(), auth=secret)) == "top"

    (private := tmp_path / "private").write_text("the agent's token")
    external = {"type": "external_account", "token_url": f"https://{ELSEWHERE}", "audience": "a"}
    for content, message in (
        (key | external | {"credential_source": {"file": str(private)}}, "type service_account"),
        (external | {"credential_source": {"executable": {"command": "true"}}}, "type service_"),
        ([], "type service_account"),
        (key | {"private_key": "cut"}, "is complete"),
    ):
        with not_ready(message):
            await sources.newest(bucket("gcp", auth={"serviceaccount": json.dumps(content)}))
    assert not (clouds.seen(ELSEWHERE) or clouds.metadata.requests)
