"""A cloud's token goes to that cloud's own hosts, and nowhere else."""

import pytest
from yarl import URL

from helmspoke_agent.sources.cloud import hosts
from tests.cloud.clouds import (
    ACR,
    BLOB,
    CODECOMMIT,
    ECR,
    ELSEWHERE,
    GCS,
    S3,
    CloudAuthority,
    Clouds,
)
from tests.cloud.queries import Account, cloud_query, in_registry
from tests.sources.queries import not_ready, read
from tests.sources.servers import Reply, forward

OWN = {
    hosts.ECR: [
        ECR,
        "123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com",
        "123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn",
        "123456789012.dkr.ecr.eusc-de-east-1.amazonaws.eu",
        "123456789012.dkr-ecr.us-east-1.on.aws",
        "public.ecr.aws",
    ],
    hosts.S3: [
        "s3.amazonaws.com",
        "charts.s3.dualstack.eu-west-1.amazonaws.com",
        "s3-us-west-2.amazonaws.com",
        "charts.bucket.vpce-1a2b-3c.s3.us-east-1.vpce.amazonaws.com",
    ],
    hosts.CODECOMMIT: [CODECOMMIT, "git-codecommit-fips.us-west-2.amazonaws.com"],
    hosts.ACR: [ACR, "SHOP.azurecr.cn", "shop-a1b2.azurecr.us:443"],
    hosts.AZURE_BLOB: [BLOB, "shop.blob.core.usgovcloudapi.net", "a.z12.blob.storage.azure.net"],
    hosts.AZURE_DEVOPS: ["org@dev.azure.com", "org.visualstudio.com"],
    hosts.GOOGLE_REGISTRY: ["gcr.io", "eu.gcr.io", "us-central1-docker.pkg.dev"],
    hosts.GCS: [GCS, "storage.me-central2.rep.googleapis.com"],
}
RENTED = [
    "ec2-192-0-2-1.compute-1.amazonaws.com",
    "s3.execute-api.eu-west-1.amazonaws.com",
    "s3-1.eu-west-1.elb.amazonaws.com",
    "s3.elb.amazonaws.com",
    "123456789012.dkr.ecr.lambda-url.on.aws",
    "123456789012.dkr.ecr.eu-west-1.amazonaws.comcn",
    "vpce-1.vpce-svc-2.eu-west-1.vpce.amazonaws.com",
    "notazurecr.io",
    "azurecr.io",
    "shop.web.core.windows.net",
    "notgcr.io",
    "a.b-docker.pkg.dev",
    "shop.storage.googleapis.com",
]


@pytest.mark.parametrize("service", OWN, ids=lambda service: service.service)
def test_a_host_must_match_whole(service):
    for host in OWN[service]:
        assert service.has(URL(f"https://{host}")), host
        name = URL(f"https://{host}").host
        for other in (
            f"http://{name}",
            f"http://{name}:443",
            f"https://{name}:8443",
            f"https://{name}.{ELSEWHERE}",
            f"https://{name}@{ELSEWHERE}",
            f"https://{ELSEWHERE}/{name}",
            f"https://{ELSEWHERE}#.{name}",
            f"https://{name.replace('.', 'x')}",
        ):
            assert not service.has(URL(other)), other
    others = [host for each in OWN if each != service for host in OWN[each]]
    assert [host for host in RENTED + others if service.has(URL(f"https://{host}"))] == []


def bucket(endpoint, **more):
    return {"endpoint": endpoint, "bucketName": "charts", **more}


async def test_no_token_is_fetched_for_another_host(sources, clouds, set_env):
    for provider in ("aws", "azure"):
        set_env(clouds.workload_identity(provider))
    for kind, provider, spec in [
        ("OCIRepository", "aws", {"url": f"oci://{ECR}.{ELSEWHERE}/app"}),
        ("OCIRepository", "aws", {"url": f"oci://{ECR}@{ELSEWHERE}/app"}),
        ("OCIRepository", "aws", {"url": f"oci://{ECR}:5000/app"}),
        ("OCIRepository", "aws", {"url": f"oci://{ECR}/app", "insecure": True}),
        ("OCIRepository", "gcp", {"url": f"oci://{ACR}/app"}),
        ("HelmRepository", "azure", {"url": f"oci://{ELSEWHERE}/{ACR}", "chart": "app"}),
        ("Bucket", "aws", bucket(ELSEWHERE)),
        ("Bucket", "aws", bucket(S3, insecure=True)),
        ("Bucket", "azure", bucket(f"https://{ELSEWHERE}/{BLOB}")),
        ("Bucket", "azure", bucket(f"http://{BLOB}", insecure=True)),
        ("Bucket", "azure", bucket(ELSEWHERE, auth={"clientId": "node"})),
        ("Bucket", "gcp", bucket(f"{GCS}:8443")),
        ("GitRepository", "aws", {"url": f"ssh://{CODECOMMIT}/v1/repos/app"}),
        ("GitRepository", "azure", {"url": f"https://dev.azure.com@{ELSEWHERE}/app"}),
    ]:
        for identity in (None, account := Account()):
            with not_ready("so it gets no token: the address must be like"):
                await sources.newest(cloud_query(kind, provider, identity, **spec))
        assert not (account.tokens or clouds.tunnels or clouds.metadata.requests), spec


async def test_a_buckets_region_cannot_lead_to_another_host(sources, clouds):
    asked = cloud_query("Bucket", "aws", Account(), **bucket("s3.amazonaws.com", region="s3"))
    with not_ready("region must be one of AWS"):
        await sources.newest(asked)
    assert not clouds.tunnels

    clouds.serve(S3, lambda *_: Reply(301, {"x-amz-bucket-region": "elb"}))
    with not_ready("s3.elb.amazonaws.com is not Amazon S3"):
        await sources.newest(
            cloud_query("Bucket", "aws", Account(), **bucket(S3, bucketName="a.b"))
        )
    assert clouds.tunnels == ["sts.eu-test-1.amazonaws.com:443", f"{S3}:443"]


@pytest.mark.parametrize("realm", [ELSEWHERE, f"{ACR}:8443", "other.azurecr.io"])
async def test_a_registry_cannot_have_the_token_sent_to_another_realm(
    sources, clouds, oci_repo, realm
):
    challenge = Reply(401, {"WWW-Authenticate": f'Bearer realm="https://{realm}/token"'})
    clouds.serve(ACR, lambda request, _: "/v2/" in request.path and challenge)
    with not_ready("goes only to the registry itself"):
        await sources.newest(in_registry("azure", oci_repo, Account()))
    assert set(clouds.tunnels) == {"login.microsoftonline.com:443", f"{ACR}:443"}


async def test_another_port_gets_no_token_by_asking(sources, clouds, oci_repo):
    def redirect(request, _):
        if request.headers["Host"] == host:
            asked.append(request.headers["Authorization"])
            return Reply(401, {"WWW-Authenticate": 'Basic realm="data"'})
        is_download = "/blobs/" in request.path and clouds.reader(request)
        return is_download and Reply(307, {"Location": f"https://{host}{request.path}"})

    asked, host = [], f"{ACR}:8443"
    oci_repo.push({"values.yaml": "top"})
    clouds.server.rules.insert(0, redirect)
    with not_ready("HTTP 401"):
        await read(sources, in_registry("azure", oci_repo, Account()))
    assert set(asked) == {None}


async def test_storage_that_a_registry_redirects_to_gets_no_token(sources, clouds, oci_repo):
    def to_storage(request, _):
        is_download = "/blobs/" in request.path and clouds.reader(request)
        return is_download and Reply(307, {"Location": f"https://{ELSEWHERE}{request.path}"})

    oci_repo.push({"values.yaml": "top"})
    clouds.serve(ECR, to_storage)
    clouds.serve(ELSEWHERE, lambda request, _: forward(clouds.registry_port, request))
    assert await read(sources, in_registry("aws", oci_repo, Account())) == "top"
    assert [request.headers["Authorization"] for request in clouds.seen(ELSEWHERE)] == [None]


@pytest.mark.parametrize(
    ("provider", "host"),
    [
        ("aws", "sts.eu-test-1.amazonaws.com"),
        ("azure", "login.microsoftonline.com"),
        ("azure", ACR),
        ("gcp", "sts.googleapis.com"),
    ],
)
async def test_a_token_service_is_never_followed_elsewhere(
    sources, clouds, oci_repo, provider, host
):
    clouds.serve(host, lambda *_: Reply(307, {"Location": f"https://{ELSEWHERE}/"}))
    with not_ready("HTTP 307"):
        await sources.newest(in_registry(provider, oci_repo, Account()))
    assert not clouds.seen(ELSEWHERE)


async def test_a_sources_proxy_and_ca_cannot_read_a_kubernetes_token(
    sources, clouds, oci_repo, tmp_path_factory
):
    folder = tmp_path_factory.mktemp("own")
    with Clouds(authority := CloudAuthority(folder), folder) as own:
        through = {"proxy": {"address": own.proxy}, "cert": authority.trust}
        with not_ready("sts.*is not trusted.*SSL_CERT_FILE"):
            await sources.newest(in_registry("aws", oci_repo, Account(), **through))
        assert own.tunnels and not own.server.requests
