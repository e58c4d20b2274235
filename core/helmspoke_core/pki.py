"""Keys and certificates: the hub's CA, its serving certificate, and agents' identities."""

import hashlib
import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PublicKey = CertificatePublicKeyTypes
PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
E = TypeVar("E", bound=x509.ExtensionType)

_PEM = serialization.Encoding.PEM
_CLOCK_SKEW = timedelta(minutes=5)
"""How long before its signing an agent's certificate is valid. Only hubs check that date."""
_AGENTS_CLOCK_SKEW = timedelta(days=2)
"""The same for the certificates that agents check. A new leader signs its own as it starts."""
_CA_LIFETIME = timedelta(days=3650)


@dataclass(frozen=True, slots=True)
class Identity:
    """An agent's identity. Its certificate contains it, as a `helmspoke://` URI."""

    cluster: str
    cluster_uid: str
    """The UID of the cluster's kube-system namespace."""
    enrolment: str
    """A random id for each enrolment, so that enrolling again revokes the earlier certificates."""

    def uri(self) -> str:
        query = urlencode({"uid": self.cluster_uid, "enrolment": self.enrolment})
        return f"helmspoke://v1/{self.cluster}?{query}"

    @classmethod
    def of(cls, certificate: bytes) -> Self:
        """The identity in a certificate. Raises `ValueError` if it is not an agent's."""
        try:
            extensions = x509.load_pem_x509_certificate(certificate).extensions
            names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            uri = urlsplit(names.get_values_for_type(x509.UniformResourceIdentifier)[0])
            query = dict(parse_qsl(uri.query))
            if (uri.scheme, uri.netloc) == ("helmspoke", "v1"):
                return cls(uri.path.lstrip("/"), query["uid"], query["enrolment"])
        except (x509.ExtensionNotFound, LookupError):
            pass
        raise ValueError("the certificate is not an agent's")


@dataclass(frozen=True, slots=True)
class Authority:
    """A CA's certificate together with its private key, so that it can sign."""

    certificate: x509.Certificate
    key: PrivateKey

    @classmethod
    def create(cls, name: str) -> Self:
        key = _generate()
        subject = _name(f"{name} CA {key_id(key.public_key())[:8]}")
        identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        return cls._self_signed(subject, identifier, key, datetime.now(UTC) + _CA_LIFETIME)

    @classmethod
    def load(cls, certificate: bytes, key: bytes) -> Self:
        """Read a CA from PEM. Raises `ValueError` unless the first certificate is this key's CA."""
        try:
            loaded = cls(x509.load_pem_x509_certificate(certificate), load_key(key))
            constraints = _extension(loaded.certificate, x509.BasicConstraints)
            certified = loaded.certificate.public_key()
        except (x509.InvalidVersion, x509.DuplicateExtension, UnsupportedAlgorithm) as error:
            raise ValueError(f"the certificate can't be read: {error}") from None
        if not (constraints and constraints.ca):
            raise ValueError("the certificate is not a CA's")
        if key_id(loaded.key.public_key()) != key_id(certified):
            raise ValueError("the key is not the certificate's")
        return loaded

    def as_root(self) -> Self:
        """A self-signed CA with the same name and key.

        Peers then trust what this CA signs, and not what its parent or sibling CAs sign.
        """
        return self._self_signed(self.certificate.subject, self._identifier, self.key, self.expires)

    @classmethod
    def _self_signed(
        cls,
        subject: x509.Name,
        identifier: x509.SubjectKeyIdentifier,
        key: PrivateKey,
        expires: datetime,
    ) -> Self:
        builder = (
            _builder(subject, subject, key.public_key(), expires, _AGENTS_CLOCK_SKEW)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), True)
            .add_extension(identifier, False)
        )
        return cls(builder.sign(key, hashes.SHA256()), key)

    @property
    def id(self) -> str:
        """A short id, which changes only if the CA's name or key changes."""
        named = self.certificate.subject.public_bytes() + key_id(self.key.public_key()).encode()
        return hashlib.sha256(named).hexdigest()[:12]

    @property
    def expires(self) -> datetime:
        return self.certificate.not_valid_after_utc

    @property
    def _identifier(self) -> x509.SubjectKeyIdentifier:
        """The key identifier, which distinguishes two trusted CAs that have the same name."""
        stated = _extension(self.certificate, x509.SubjectKeyIdentifier)
        return stated or x509.SubjectKeyIdentifier.from_public_key(self.key.public_key())

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(_PEM)

    @property
    def key_pem(self) -> bytes:
        return _key_pem(self.key)

    def has_signed(self, certificate: bytes) -> bool:
        try:
            x509.load_pem_x509_certificate(certificate).verify_directly_issued_by(self.certificate)
        except (ValueError, TypeError, InvalidSignature):
            return False
        return True

    def sign_agent(self, key: PublicKey, identity: Identity, lifetime: timedelta) -> bytes:
        names = [x509.UniformResourceIdentifier(identity.uri())]
        return self._sign("helmspoke-agent", key, names, ExtendedKeyUsageOID.CLIENT_AUTH, lifetime)

    def sign_server(self, hosts: Iterable[str], lifetime: timedelta) -> tuple[bytes, bytes]:
        """A new private key for the hub's server, and a certificate for it."""
        key, names = _generate(), [_host_name(host) for host in hosts]
        usage = ExtendedKeyUsageOID.SERVER_AUTH
        return _key_pem(key), self._sign("helmspoke-hub", key.public_key(), names, usage, lifetime)

    def _sign(
        self,
        name: str,
        key: PublicKey,
        names: Iterable[x509.GeneralName],
        usage: x509.ObjectIdentifier,
        lifetime: timedelta,
    ) -> bytes:
        expires = min(datetime.now(UTC) + lifetime, self.expires)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(self._identifier)
        skew = _AGENTS_CLOCK_SKEW if usage == ExtendedKeyUsageOID.SERVER_AUTH else _CLOCK_SKEW
        builder = (
            _builder(_name(name), self.certificate.subject, key, expires, skew)
            .add_extension(issuer, False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), True)
            .add_extension(x509.SubjectAlternativeName(names), False)
            .add_extension(x509.ExtendedKeyUsage([usage]), False)
        )
        return builder.sign(self.key, hashes.SHA256()).public_bytes(_PEM)


def new_key() -> bytes:
    return _key_pem(_generate())


def load_key(pem: bytes) -> PrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, None)
    except (TypeError, UnsupportedAlgorithm):
        raise ValueError("the key must be ECDSA or RSA, and have no password") from None
    if not isinstance(key, PrivateKey):
        raise ValueError("the key must be ECDSA or RSA")
    return key


def signing_request(key: bytes) -> bytes:
    builder = x509.CertificateSigningRequestBuilder().subject_name(_name("helmspoke-agent"))
    return builder.sign(load_key(key), hashes.SHA256()).public_bytes(_PEM)


def requested_key(csr: bytes) -> PublicKey:
    """The public key of a signing request. Raises `ValueError` unless its holder signed it."""
    try:
        request = x509.load_pem_x509_csr(csr)
        key = request.public_key()
        if isinstance(key, ec.EllipticCurvePublicKey) and request.is_signature_valid:
            return key
    except (x509.InvalidVersion, UnsupportedAlgorithm):
        pass
    raise ValueError("the signing request must be for an ECDSA key, and signed by it")


def key_id(key: PublicKey) -> str:
    der = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return hashlib.sha256(der).hexdigest()


def seconds_to_expiry(certificate: bytes) -> float:
    expiry = x509.load_pem_x509_certificate(certificate).not_valid_after_utc
    return (expiry - datetime.now(UTC)).total_seconds()


def seconds_to_renewal(certificate: bytes) -> float:
    """The time until a certificate should be renewed, which is after a third of its lifetime.

    The remaining two thirds let an agent survive a long outage of the hub.
    """
    parsed = x509.load_pem_x509_certificate(certificate)
    usages = _extension(parsed, x509.ExtendedKeyUsage) or ()
    skew = _AGENTS_CLOCK_SKEW if ExtendedKeyUsageOID.SERVER_AUTH in usages else _CLOCK_SKEW
    life = parsed.not_valid_after_utc - parsed.not_valid_before_utc - skew
    return seconds_to_expiry(certificate) - life.total_seconds() * 2 / 3


def _extension(certificate: x509.Certificate, kind: type[E]) -> E | None:
    return next((e.value for e in certificate.extensions if isinstance(e.value, kind)), None)


def _generate() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _key_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name[-64:])])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        return x509.DNSName(host.removesuffix("."))


def _builder(
    subject: x509.Name, issuer: x509.Name, key: PublicKey, expires: datetime, skew: timedelta
) -> x509.CertificateBuilder:
    begins = min(datetime.now(UTC), expires) - skew
    return x509.CertificateBuilder(
        issuer, subject, key, x509.random_serial_number(), begins, expires
    )
