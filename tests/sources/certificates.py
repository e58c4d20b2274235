"""A private CA, with a certificate for a server on loopback and one for its client."""

import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PROXIED_HOST = "behind-proxy.test"
"""A name that only the tests' proxy knows. It stands for 127.0.0.1."""


class Authority:
    """A private CA, and the TLS settings of a server and a client that trust it."""

    def __init__(self, folder, parent=None):
        """With a `parent`, it is an intermediate CA."""
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = "intermediate" if parent else "ca"
        constraints = x509.BasicConstraints(ca=True, path_length=None)
        self.ca = (parent or self)._sign(self._name, self._key, constraints)
        self.client_certificate, self.client_key = self._issue("client")
        self.folder = folder
        certificate, key = self._issue("server")
        for name, content in {
            "ca.crt": self.ca,
            "public.crt": certificate,
            "private.key": key,
        }.items():
            (folder / name).write_bytes(content)

    @property
    def trust(self):
        """The Secret of a `certSecretRef`."""
        return {"ca.crt": self.ca}

    @property
    def identity(self):
        """The same, with a client certificate."""
        return self.trust | {"tls.crt": self.client_certificate, "tls.key": self.client_key}

    def server_context(self, *, mutual=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "public.crt", self.folder / "private.key")
        if mutual:
            context.load_verify_locations(self.folder / "ca.crt")
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def _issue(self, name):
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName(PROXIED_HOST)]
        private = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        return self._sign(name, key, x509.SubjectAlternativeName(names)), private

    def _sign(self, name, key, extension):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .issuer_name(x509.Name.from_rfc4514_string(f"CN={self._name}"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - day)
            .not_valid_after(now + day)
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        return certificate.public_bytes(serialization.Encoding.PEM)
