"""Runs `cosign` to verify an artifact's signature against the public keys in a Secret.

No transparency log is consulted, so verification needs only the registry.
"""

import json
import re
from pathlib import Path

from helmspoke_agent.sources.errors import invalid, unavailable
from helmspoke_agent.sources.network.credentials import choose_proxy, read_tls, redact_credentials
from helmspoke_agent.sources.network.tls import write_ca_bundle
from helmspoke_agent.sources.oci.registry import Registry
from helmspoke_agent.sources.query import Credentials
from helmspoke_agent.sources.remote import RemoteContext
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core import process

# An empty trusted root. Without one, cosign would download Sigstore's.
_NO_ROOTS = {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}
_UNSIGNED = re.compile(
    r"no signatures found|no matching (signatures|attestations)|no valid bundles"
)


async def verify(
    registry: Registry, digest: str, credentials: Credentials, context: RemoteContext
) -> None:
    keys = [content for name, content in credentials.verify.items() if name.endswith(".pub")]
    if not keys:
        raise unavailable("the Secret of verify.secretRef has no key whose name ends in .pub")
    errors = []
    async with context.cache.scratch() as home:
        options, env = await in_thread(_prepare, registry, credentials, home)
        for key in keys:
            (home / "key.pub").write_bytes(key)
            command = ["cosign", "verify", *options, "--", f"{registry.name}@{digest}"]
            checked = await process.run(command, timeout=None, env=env, cwd=home)
            if checked.code == 0:
                return
            if not _UNSIGNED.search(checked.stderr):
                errors.append(checked.stderr.rpartition("error during command execution:")[2])
    if errors:
        cause = redact_credentials(errors[0], credentials)
        raise unavailable(f"cosign could not check the signature of {digest}: {cause}")
    raise invalid(f"{digest} is not signed by a key of verify.secretRef: sign it with cosign sign")


def _prepare(
    registry: Registry, credentials: Credentials, home: Path
) -> tuple[list[str], dict[str, str]]:
    """Write the files that cosign needs, and return its options and environment."""
    (home / "roots.json").write_text(json.dumps(_NO_ROOTS))
    options = ["--key=key.pub", "--trusted-root=roots.json", "--insecure-ignore-tlog=true"]
    env = {"HOME": str(home), "DOCKER_CONFIG": str(home), "TMPDIR": str(home)}
    auths = {}
    if login := registry.login:
        tokens = {"identitytoken": login.identity_token, "registrytoken": login.registry_token}
        auths[registry.name.partition("/")[0]] = {"auth": login.basic, **tokens}
    (home / "config.json").write_text(json.dumps({"auths": auths}))
    if registry.origin.scheme == "http":
        options.append("--allow-http-registry")
    tls = read_tls(credentials)
    if tls.ca:
        env["SSL_CERT_FILE"] = str(write_ca_bundle(tls, home / "ca.crt"))
    if tls.certificate:
        (home / "tls.crt").write_bytes(tls.certificate)
        (home / "tls.key").write_bytes(tls.key)
        options += ["--registry-client-cert=tls.crt", "--registry-client-key=tls.key"]
    if credentials.proxy:
        proxy = str(choose_proxy(credentials, registry.origin))
        env |= {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": "", "no_proxy": ""}
    return options, env
