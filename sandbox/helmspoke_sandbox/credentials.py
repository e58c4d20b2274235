"""Creates the keys that an API server needs to start, and the kubeconfigs to connect to it."""

import base64
import ipaddress
import json
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from helmspoke_sandbox.processes import write_json

_PEM = serialization.Encoding.PEM


def create(folder: Path, cluster: str, url: str, kubeconfig: Path) -> None:
    """Write `tls.crt`, `tls.key`, `accounts.key` and `tokens.csv`, and an admin's kubeconfig."""
    folder.mkdir(parents=True, exist_ok=True)
    certificate = _self_signed(_new_key(folder / "tls.key"), cluster)
    (folder / "tls.crt").write_bytes(certificate)
    _new_key(folder / "accounts.key")
    token = secrets.token_urlsafe()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": url, "certificate-authority-data": base64.b64encode(certificate).decode()}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": cluster, "cluster": server}],
        "users": [{"name": cluster, "user": {"token": token}}],
        "contexts": [{"name": cluster, "context": {"cluster": cluster, "user": cluster}}],
        "current-context": cluster,
    }
    _write_private(kubeconfig, config)


def with_token(kubeconfig: Path, token: str, copy: Path) -> None:
    """Write a copy of a kubeconfig that signs in with another token."""
    config = json.loads(kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token}
    _write_private(copy, config)


def _write_private(path: Path, config: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, config)
    path.chmod(0o600)


def _new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    traditional = serialization.PrivateFormat.TraditionalOpenSSL
    path.write_bytes(key.private_bytes(_PEM, traditional, serialization.NoEncryption()))
    return key


def _self_signed(key: ec.EllipticCurvePrivateKey, cluster: str) -> bytes:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"sandbox {cluster}")])
    hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(_PEM)
    )
