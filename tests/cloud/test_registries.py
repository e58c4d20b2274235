"""The identities of the three clouds, and the life of their tokens, with a real registry."""

import asyncio
import json
import time
from dataclasses import replace

import pytest
import time_machine

from helmspoke_agent.inputs.poller import Poller
from helmspoke_agent.sources.errors import Refused
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import Fault
from tests.cloud.clouds import ACR, ECR, ELSEWHERE, PUBLIC_ECR, REGISTRIES, as_json
from tests.cloud.queries import (
    AGENT,
    ANNOTATIONS,
    CLIENT,
    PROVIDERS,
    ROLE,
    TENANT,
    Account,
    cloud_query,
    in_registry,
    pem,
)
from tests.sources.publishing import OCIRepo, chart
from tests.sources.queries import load_chart, not_ready, read
from tests.sources.servers import Reply, free_port

FILES = {"values.yaml": "top"}
GOOGLE_ACCOUNT = "iam.gke.io/gcp-service-account"
GOOGLE_POOL = "gcp.auth.fluxcd.io/workload-identity-provider"
ENTRA = "login.microsoftonline.com"


@pytest.fixture(autouse=True)
def pushed(oci_repo):
    oci_repo.push(FILES)


def readers(clouds):
    return {who for who, _ in clouds.reads}


def downloads(clouds):
    return [path for _, path in clouds.reads if "/blobs/" in path]


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_token_is_renewed_before_it_expires_and_nothing_is_downloaded_again(
    sources, clouds, set_env, oci_repo, provider
):
    set_env(clouds.workload_identity(provider))
    asked, start = in_registry(provider, oci_repo), time.time()
    assert await asyncio.gather(*(read(sources, asked) for _ in range(3))) == ["top"] * 3
    assert readers(clouds) == {AGENT}

    def exchanges():
        return len(clouds.metadata.requests) + sum(
            request.method == "POST" for request in clouds.server.requests
        )

    first = exchanges()
    with time_machine.travel(start + 0.75 * clouds.lifetime):
        assert await read(sources, asked) == "top"
    assert exchanges() == first
    with time_machine.travel(start + 0.85 * clouds.lifetime):
        assert await read(sources, asked) == "top"
    assert exchanges() == 2 * first
    assert len(downloads(clouds)) == 1


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_an_account_has_its_own_identity_and_nothing_that_the_agent_fetched(
    sources, clouds, set_env, oci_repo, provider
):
    set_env(clouds.workload_identity(provider))
    clouds.readers = {AGENT, "shop/deployer"}
    revision = await sources.newest(in_registry(provider, oci_repo))
    assert await read(sources, in_registry(provider, oci_repo)) == "top"
    clouds.reads.clear()

    assert await read(sources, in_registry(provider, oci_repo, Account())) == "top"
    assert readers(clouds) == {"shop/deployer"}
    with not_ready("HTTP 401.*identity of ServiceAccount other/deployer"):
        await read(
            sources, in_registry(provider, oci_repo, Account("other/deployer")), revision=revision
        )
    with not_ready("no identity to log in with"):
        await read(
            sources, replace(in_registry(provider, oci_repo), identity=None), revision=revision
        )


def test_only_releases_with_one_identity_share_a_poll(oci_repo):
    poller = Poller(None, lambda _: None)
    polls = [
        poller.subscribe(Key("apps", str(n)), [(in_registry("aws", oci_repo, identity), None)])[0]
        for n, identity in enumerate([None, Account(), Account("other/deployer"), Account()])
    ]
    assert len(set(polls)) == 3 and polls[1] is polls[3]


async def test_the_other_identities_of_an_agent(sources, clouds, set_env, oci_repo):
    assert await read(sources, in_registry("azure", oci_repo)) == "top"  # The node's identity.
    (proof := clouds.folder / "pod-identity").write_text("proof")
    set_env({"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{clouds.metadata.url}/v1/credentials"})
    set_env({"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(proof)})
    for host in (ECR, PUBLIC_ECR):
        assert await read(sources, in_registry("aws", oci_repo, host=host)) == "top"
    assert clouds.metadata.requests[-1].headers["Authorization"] == "proof"
    assert readers(clouds) == {AGENT}


async def test_an_agent_with_a_file_of_google_credentials(
    sources, clouds, set_env, oci_repo, rsa_key
):
    key = {"type": "service_account", "client_email": "robot", "private_key": pem(rsa_key).decode()}
    key |= {"token_uri": "https://oauth2.googleapis.com/token", "project_id": "shop"}
    (file := clouds.folder / "key.json").write_text(json.dumps(key))
    set_env({"GOOGLE_APPLICATION_CREDENTIALS": str(file)})
    assert await read(sources, in_registry("gcp", oci_repo)) == "top"
    assert (readers(clouds), clouds.metadata.requests) == ({"robot"}, [])


async def test_an_account_outside_gke_that_acts_as_a_google_account(sources, clouds, oci_repo):
    email = "charts@shop.iam.gserviceaccount.com"
    pool = "projects/1/locations/global/workloadIdentityPools/fleet/providers/east"
    account = Account(annotated={GOOGLE_ACCOUNT: email, GOOGLE_POOL: pool})
    assert await read(sources, in_registry("gcp", oci_repo, account)) == "top"
    assert readers(clouds) == {email}
    assert not clouds.metadata.requests


@pytest.mark.parametrize(
    ("provider", "annotations", "message"),
    [
        ("aws", {ROLE: ""}, f"lacks the annotation {ROLE}"),
        ("aws", {ROLE: f"https://{ELSEWHERE}"}, "must be like arn:aws:iam"),
        ("azure", {CLIENT: ""}, f"lacks the annotation {CLIENT}"),
        ("azure", {TENANT: f"../{ELSEWHERE}"}, "tenant-id must be like"),
        ("gcp", {GOOGLE_ACCOUNT: "../../a?@b.iam.gserviceaccount.com"}, "must be like NAME@"),
        ("gcp", {GOOGLE_POOL: f"//{ELSEWHERE}/pool"}, "must be like projects/NUMBER"),
    ],
)
async def test_a_bad_annotation_gets_no_token_and_not_the_agents_either(
    sources, clouds, set_env, oci_repo, provider, annotations, message
):
    set_env(clouds.workload_identity(provider))
    account = Account(annotated=ANNOTATIONS | annotations)
    with not_ready(f"identity of ServiceAccount shop/deployer: .*{message}"):
        await sources.newest(in_registry(provider, oci_repo, account))
    assert not (account.tokens or clouds.tunnels or clouds.metadata.requests)


@pytest.mark.parametrize(
    ("provider", "message"),
    [
        ("aws", r"HTTP 403 \(AccessDenied\): check that arn:.*role/shop trusts"),
        ("azure", r"HTTP 401 \(AADSTS700213\): check that the identity shop has a federated"),
        ("gcp", r"HTTP 400 \(invalid_grant\): check that the workload identity pool"),
    ],
)
async def test_a_refused_exchange_names_the_cause_and_quotes_no_token(
    sources, clouds, oci_repo, provider, message, caplog
):
    clouds.trusted, account = set(), Account()
    with pytest.raises(Refused, match=message) as refusal:
        await sources.newest(in_registry(provider, oci_repo, account))
    (token,) = account.tokens
    assert token not in refusal.value.message + caplog.text
    assert len(clouds.server.requests) == 1


@pytest.mark.parametrize(
    ("provider", "remedy"),
    [("aws", ROLE), ("azure", CLIENT), ("gcp", "turn on Workload Identity")],
)
async def test_an_agent_without_an_identity_is_told_how_to_get_one(
    sources, clouds, oci_repo, provider, remedy
):
    clouds.trusted = set()
    with not_ready(f"no token for the .* identity of the agent: .*{remedy}"):
        await sources.newest(in_registry(provider, oci_repo))


async def test_a_node_without_a_metadata_service(sources, clouds, set_env, oci_repo):
    set_env({"AZURE_POD_IDENTITY_AUTHORITY_HOST": f"http://127.0.0.1:{free_port()}"})
    with not_ready(f"cannot connect.*no such service, give the agent's .*{CLIENT}"):
        await sources.newest(in_registry("azure", oci_repo))


@pytest.mark.parametrize("status", [500, 429])
async def test_a_token_outlasts_an_outage_of_its_service(sources, clouds, oci_repo, status):
    asked, start = in_registry("azure", oci_repo, Account()), time.time()
    await sources.newest(asked)
    clouds.serve(ENTRA, lambda *_: Reply(status))
    with time_machine.travel(start + 0.9 * clouds.lifetime):
        assert await sources.newest(asked)
    with time_machine.travel(start + 1.1 * clouds.lifetime), pytest.raises(Fault) as outage:
        await sources.newest(asked)
    assert f"HTTP {status}" in outage.value.message and not isinstance(outage.value, Refused)


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_revoked_token_is_replaced_at_once_and_only_once(
    sources, clouds, oci_repo, provider
):
    asked = in_registry(provider, oci_repo, account := Account())
    revision = await sources.newest(asked)
    clouds.grants.clear()
    assert await sources.newest(asked) == revision
    clouds.grants.clear()
    assert await read(sources, asked, revision=revision)
    assert len(account.tokens) == 3

    with not_ready("has no tag absent"):
        await sources.newest(in_registry(provider, oci_repo, account, ref={"tag": "absent"}))
    assert len(account.tokens) == 3

    clouds.readers = set()
    for fetched in (4, 5):
        with pytest.raises(Refused, match="identity of ServiceAccount"):
            await sources.newest(asked)
        assert len(account.tokens) == fetched


@pytest.mark.parametrize(
    "reply", [Reply(200, body=b"<html>"), as_json(refresh_token=7), as_json(refresh_token="a\nb")]
)
async def test_an_answer_without_a_token_is_named(sources, clouds, oci_repo, reply):
    clouds.serve(ACR, lambda *_: reply)
    with not_ready("answered without a token"):
        await sources.newest(in_registry("azure", oci_repo, Account()))


async def test_a_token_service_that_hangs_is_given_up_at_the_sources_timeout(
    sources, clouds, oci_repo
):
    clouds.serve(ENTRA, lambda _, server: server.closing.wait() and Reply(503))
    with not_ready("within 300ms"):
        await sources.newest(in_registry("azure", oci_repo, Account(), timeout="300ms"))


async def test_a_login_in_the_secret_is_used_instead_of_the_identity(sources, clouds, oci_repo):
    login = {"username": "AWS", "password": clouds.grant("robot")}
    assert await read(sources, in_registry("aws", oci_repo, account := Account(), auth=login))
    assert (readers(clouds), account.tokens) == ({"robot"}, [])


async def test_only_a_dependency_in_the_same_registry_gets_the_token(
    sources, clouds, oci_repo, registry_port
):
    base = oci_repo.name.removesuffix("/app")
    for name in ("near", "far"):
        OCIRepo(registry_port, f"{base}/{name}").push_chart("1.0.0")

    def depending_on(name, host):
        needs = {"name": name, "version": "1.x", "repository": f"oci://{host}/{base}"}
        oci_repo.push(chart(dependencies=[needs]))
        return in_registry("aws", oci_repo, Account())

    found = await load_chart(sources, depending_on("near", ECR))
    assert (found.path / "charts/near-1.0.0").is_dir()
    with not_ready("dependency far: .*no credentials"):
        await load_chart(sources, depending_on("far", ACR))
    assert not any("Authorization" in request.headers for request in clouds.seen(ACR))


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_helm_repository_in_a_clouds_registry(sources, clouds, oci_repo, provider):
    oci_repo.push_chart("1.2.3")
    url = f"oci://{REGISTRIES[provider]}/{oci_repo.name.removesuffix('/app')}"
    asked = cloud_query("HelmRepository", provider, Account(), url=url, chart="app")
    assert (await load_chart(sources, asked)).version == "1.2.3"
