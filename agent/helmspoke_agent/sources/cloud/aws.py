"""Tokens from AWS, through botocore: for ECR, S3 and CodeCommit."""

import base64
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from typing import Any

import botocore.session
from botocore import UNSIGNED
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSPreparedRequest, AWSRequest, AWSResponse
from botocore.compat import HTTPHeaders
from botocore.config import Config
from botocore.credentials import ReadOnlyCredentials
from botocore.exceptions import NoCredentialsError
from yarl import URL

from helmspoke_agent.sources.cloud import hosts
from helmspoke_agent.sources.cloud.exchange import Exchange, Token, annotation
from helmspoke_agent.sources.errors import refused
from helmspoke_agent.sources.network.relay import Request, Send

_ROLE = "eks.amazonaws.com/role-arn"
_ROLE_PATTERN = r"arn:aws[-a-z]*:iam::[0-9]{12}:role/[\w+=,.@/-]{1,512}"
_AUDIENCE = "sts.amazonaws.com"
_FIRST_REGION = "us-east-1"
_CODECOMMIT_SECONDS = 15 * 60
# The relay chooses the proxy, and retries what may pass.
_CONFIG = Config(proxies={}, retries={"total_max_attempts": 1})


@dataclass(frozen=True, slots=True, repr=False)
class _Keys:
    """Temporary keys, and the session in which to use them."""

    session: botocore.session.Session
    credentials: ReadOnlyCredentials
    expires: float


async def for_registry(exchange: Exchange, url: URL) -> Token:
    region = hosts.ECR.region(url) or _FIRST_REGION
    is_public = url.host == hosts.PUBLIC_ECR

    def log_in(keys: _Keys) -> Token:
        client: Any = keys.session.create_client(
            "ecr-public" if is_public else "ecr",
            region,
            aws_access_key_id=keys.credentials.access_key,
            aws_secret_access_key=keys.credentials.secret_key,
            aws_session_token=keys.credentials.token,
            config=_CONFIG,
        )
        granted = client.get_authorization_token()["authorizationData"]
        granted = granted if is_public else granted[0]
        user, password = base64.b64decode(granted["authorizationToken"]).decode().split(":", 1)
        return Token({"username": user, "password": password}, granted["expiresAt"].timestamp())

    return await _with_keys(exchange, region, log_in, ", and that it may GetAuthorizationToken")


async def for_bucket(exchange: Exchange, url: URL) -> Token:
    def as_secret(keys: _Keys) -> Token:
        names = ("accesskey", "secretkey", "sessiontoken")
        values = (keys.credentials.access_key, keys.credentials.secret_key, keys.credentials.token)
        return Token({k: v for k, v in zip(names, values, strict=True) if v}, keys.expires)

    region = getattr(exchange.query.spec, "region", None) or hosts.S3.region(url) or _FIRST_REGION
    if not re.fullmatch(hosts.AWS_REGION, region):  # It becomes part of the host of STS.
        raise refused("region must be one of AWS, such as eu-west-1")
    return await _with_keys(exchange, region, as_secret)


async def for_git(exchange: Exchange, url: URL) -> Token:
    """CodeCommit's password is a signature of the repository's address and the time."""
    region = hosts.CODECOMMIT.region(url)

    def sign(keys: _Keys) -> Token:
        now = datetime.now(UTC)
        request = AWSRequest("GIT")
        request.context["timestamp"] = stamp = now.strftime("%Y%m%dT%H%M%S")
        signer = SigV4Auth(keys.credentials, "codecommit", region)
        text = signer.string_to_sign(request, f"GIT\n{url.raw_path}\n\nhost:{url.host}\n\nhost\n")
        user = "%".join(filter(None, (keys.credentials.access_key, keys.credentials.token)))
        login = {"username": user, "password": f"{stamp}Z{signer.signature(text, request)}"}
        return Token(login, min(keys.expires, time.time() + _CODECOMMIT_SECONDS))

    return await _with_keys(exchange, region, sign)


async def _with_keys(
    exchange: Exchange, region: str, use: Callable[[_Keys], Token], also_check: str = ""
) -> Token:
    if (account := exchange.account) is None:
        return await exchange.run(
            lambda send: use(_own_keys(_session(send, region))),
            f"give the agent's ServiceAccount a role, with the annotation {_ROLE} or with Pod "
            f"Identity. Check that the role trusts that account{also_check}",
        )
    example = "arn:aws:iam::123456789012:role/NAME"
    role = annotation(await account.annotations(), _ROLE, _ROLE_PATTERN, example)
    proof = await account.token(_AUDIENCE)
    name = re.sub(r"[^\w.-]", ".", f"helmspoke.{str(account).rpartition(' ')[2]}")[:64]
    return await exchange.run(
        lambda send: use(_keys_of_role(_session(send, region), role, name, proof)),
        f"check that {role} trusts this account and cluster{also_check}",
    )


def _session(send: Send, region: str) -> botocore.session.Session:
    """A session whose clients use `send`. STS is asked in the agent's region, if that is set."""

    def relayed(request: AWSPreparedRequest, **_: object) -> AWSResponse:
        headers = {
            name: value.decode() if isinstance(value, bytes) else value
            for name, value in request.headers.items()
        }
        body = request.body.encode() if isinstance(request.body, str) else request.body
        assert body is None or isinstance(body, bytes)
        answer = send(Request(request.method, URL(request.url, encoded=True), headers, body))
        received = HTTPHeaders.from_dict(answer.headers)
        return AWSResponse(request.url, answer.status, received, answer.for_urllib3())

    variables = {"region": ("region", ["AWS_REGION", "AWS_DEFAULT_REGION"], region, None)}
    session = botocore.session.Session(variables)
    session.register("before-send", relayed)  # type: ignore[arg-type]
    session.set_default_client_config(_CONFIG)
    return session


def _own_keys(session: botocore.session.Session) -> _Keys:
    if (credentials := session.get_credentials()) is None:
        raise NoCredentialsError
    frozen = credentials.get_frozen_credentials()
    expiry = getattr(credentials, "_expiry_time", None)  # Keys from the environment have none.
    return _Keys(session, frozen, expiry.timestamp() if expiry else inf)


def _keys_of_role(session: botocore.session.Session, role: str, name: str, proof: str) -> _Keys:
    """The request is not signed, so the agent's own keys are not even looked for."""
    sts: Any = session.create_client("sts", config=Config(signature_version=UNSIGNED))
    granted = sts.assume_role_with_web_identity(
        RoleArn=role, RoleSessionName=name, WebIdentityToken=proof
    )["Credentials"]
    keys = (granted["AccessKeyId"], granted["SecretAccessKey"], granted["SessionToken"])
    return _Keys(session, ReadOnlyCredentials(*keys), granted["Expiration"].timestamp())
