"""A private certificate authority."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, folder, name="ca"):
        self._folder, self._name = folder, name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = self._write(name, self._key, x509.BasicConstraints(ca=True, path_length=0))

    def issue(self, name, host="127.0.0.1", days=1):
        """The files of a certificate and its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        named = x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
        (key_file := self._folder / f"{name}.key").write_bytes(
            key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return self._write(name, key, x509.SubjectAlternativeName([named]), days), key_file

    def server_context(self, **certificate):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue("server", **certificate))
        return context

    def _write(self, name, key, extension, days=1):
        now = datetime.now(UTC)
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={n}") for n in (self._name, name))
        builder = x509.CertificateBuilder(
            issuer,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=9),
            now + timedelta(days=days),
        )
        signed = builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        (file := self._folder / f"{name}.pem").write_bytes(signed.public_bytes(_PEM))
        return file
