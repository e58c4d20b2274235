"""Checks an ID token, as section 3.1.3.7 of OpenID Connect Core asks."""

import contextlib
from collections.abc import Sequence
from typing import Any

from joserfc import jwk, jws, jwt
from joserfc.errors import JoseError

from helmspoke_core.faults import UserError

_CLOCK_SKEW_SECONDS = 60
# Neither `none` nor HMAC, with which a public key could serve as the secret.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]


class _Signatures(jws.JWSRegistry):
    max_header_length = 16 * 1024  # Some providers put a certificate there.
    max_payload_length = 512 * 1024  # Some users have very many groups.


def verified_claims(
    token: str, keys: Sequence[dict[str, Any]], *, issuer: str, client_id: str, nonce: str
) -> dict[str, Any]:
    """The token's claims. Raises `UserError` unless it is valid, and meant for this sign-in."""
    claims = _signed_claims(token, keys)
    rules = jwt.JWTClaimsRegistry(
        leeway=_CLOCK_SKEW_SECONDS,
        iss={"essential": True, "value": issuer},
        aud={"essential": True, "value": client_id},
        azp={"essential": _has_several_audiences(claims), "value": client_id},
        nonce={"essential": True, "value": nonce},
        sub={"essential": True},
        exp={"essential": True},
        iat={"essential": True},
    )
    try:
        rules.validate(claims)
    except JoseError as error:
        raise UserError(
            f"the ID token is not valid ({error.description}): "
            "check --oidc-issuer, --oidc-client-id and the console's clock"
        ) from None
    return claims


def _signed_claims(token: str, keys: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Every key is tried, because a token need not name its own, and one may be unreadable."""
    registry = _Signatures(algorithms=_ALGORITHMS, strict_check_header=False)
    for key in keys:
        with contextlib.suppress(JoseError, ValueError, TypeError, KeyError):
            return jwt.decode(token, jwk.import_key(key), registry=registry).claims
    raise UserError(
        "none of the provider's keys has signed the ID token: "
        "let the provider sign with RSA or ECDSA, such as RS256"
    )


def _has_several_audiences(claims: dict[str, Any]) -> bool:
    return isinstance(audiences := claims.get("aud"), list) and len(audiences) > 1
