"""Certificate authorities such as an organisation would supply to the hub."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from helmspoke_core.pki import Authority


def issue(name, parent=None, *, key=None, days=90, ca=True):
    """Make a root CA, or an intermediate CA that `parent` signs."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        parent.certificate.subject if parent else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(days=1),
        now + timedelta(days=days),
    ).add_extension(x509.BasicConstraints(ca, None), True)
    return Authority(builder.sign(parent.key if parent else key, hashes.SHA256()), key)


def rsa_key():
    return rsa.generate_private_key(65537, 2048)


def as_cert_manager_writes(authority, root):
    return {
        "tls.crt": authority.certificate_pem + root.certificate_pem,
        "tls.key": authority.key_pem,
        "ca.crt": root.certificate_pem,
    }
