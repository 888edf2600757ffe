"""The address, certificate and API key with which a phone on the local network reaches the service."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from roomprint.errors import InputError
from roomprint.file_io import replace_atomically

CERTIFICATE_LIFETIME = timedelta(days=397)  # below the limits that browsers put on server certificates
RENEWAL_MARGIN = timedelta(days=14)
CLOCK_SKEW = timedelta(days=1)
API_KEY_BYTES = 18
VIRTUAL_INTERFACE_PREFIXES = ("docker", "br-", "bridge", "veth", "virbr", "vmnet", "vbox", "tun", "utun")


@dataclass(frozen=True)
class Certificate:
    """A self-signed certificate.

    Attributes:
        path: The PEM file, which also holds the private key.
        fingerprint: Its SHA-256 digest as browsers show it, in hexadecimal pairs.
    """

    path: Path
    fingerprint: str


def list_lan_addresses() -> list[str]:
    """List this machine's IPv4 addresses that other devices may be able to reach.

    Returns:
        The addresses of active interfaces. Those of containers, virtual machines and tunnels come last.
    """
    active_names = {name for name, statistics in psutil.net_if_stats().items() if statistics.isup}
    candidates = [
        (name.lower().startswith(VIRTUAL_INTERFACE_PREFIXES), ipaddress.ip_address(entry.address))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in active_names and entry.family == socket.AF_INET
    ]
    candidates.sort(key=lambda candidate: candidate[0])
    return [str(address) for _, address in candidates if not (address.is_loopback or address.is_link_local)]


def _write_secret(path: Path, content: bytes) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with replace_atomically(path) as temporary_path:
        temporary_path.touch(0o600)
        temporary_path.write_bytes(content)


def load_or_create_api_key(path: Path) -> str:
    """Load the API key that `--lan` uses, or generate it on first use.

    Args:
        path: The key's file. Only its owner can read it.

    Returns:
        The key.

    Raises:
        InputError: If the file is empty.
    """
    if not path.exists():
        _write_secret(path, secrets.token_urlsafe(API_KEY_BYTES).encode())
    if not (key := path.read_text("utf-8-sig").strip()):
        raise InputError(f"{path} is empty. Delete it, and a new API key is generated.")
    return key


def _parse_host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _generate_certificate_pem(names: list[x509.GeneralName]) -> bytes:
    private_key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "roomprint")])
    certificate = (
        x509.CertificateBuilder(subject, subject, private_key.public_key(), x509.random_serial_number())
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(now - CLOCK_SKEW + CERTIFICATE_LIFETIME)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        # Not an authority, so a device that trusts it trusts it for these names only.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(private_key, hashes.SHA256())
    )
    return certificate.public_bytes(serialization.Encoding.PEM) + private_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _is_usable(path: Path, names: list[x509.GeneralName]) -> bool:
    try:
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
        covered_names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (FileNotFoundError, ValueError, x509.ExtensionNotFound):
        return False
    is_current = certificate.not_valid_after_utc > datetime.now(UTC) + RENEWAL_MARGIN
    return is_current and set(names) <= set(covered_names)


def load_or_create_certificate(path: Path, hosts: list[str]) -> Certificate:
    """Load the self-signed certificate, or replace it if it is missing, expires soon or lacks a host.

    It is kept so that a phone has to accept it only once.

    Args:
        path: The PEM file. Only its owner can read it.
        hosts: The addresses and host names that it must be valid for.

    Returns:
        The certificate.
    """
    names = list(map(_parse_host, hosts))
    if not _is_usable(path, names):
        _write_secret(path, _generate_certificate_pem(names))
    digest = x509.load_pem_x509_certificate(path.read_bytes()).fingerprint(hashes.SHA256())
    return Certificate(path, digest.hex(" ").upper())
