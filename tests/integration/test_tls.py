"""`roomprint serve` with a certificate, and with `--lan`. The servers listen on loopback only."""

import hashlib
import re
import ssl
import stat
import subprocess
from datetime import timedelta

from roomprint import lan
from roomprint.settings import get_data_directory
from support.server import COMMAND, launch_server

HOST = "127.0.0.1"


def test_lan_link_grants_access_to_existing_rooms(tmp_path, monkeypatch, make_client, capfd):
    make_client().put("/rooms/b204", json={}).raise_for_status()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    certificate = lan.load_or_create_certificate(get_data_directory() / "lan-certificate.pem", [HOST])
    command = [COMMAND, "serve", "--lan", "--host", HOST, "--workers", "1"]
    with launch_server(command, tmp_path, certificate_path=certificate.path) as (_, client):
        output = capfd.readouterr().out
        base_url, key = re.search(r"(https://\S+)/#/key/(\S+)", output).groups()
        assert client.get(f"{base_url}/rooms/b204").status_code == 401
        assert client.get("/rooms/b204", headers={"Authorization": f"Bearer {key}"}).status_code == 200
        served_pem = ssl.get_server_certificate((HOST, client.base_url.port))
    assert hashlib.sha256(ssl.PEM_cert_to_DER_cert(served_pem)).digest().hex(" ").upper() in output
    assert key not in (tmp_path / "log").read_text()


def test_certificate_option_serves_https(tmp_path):
    certificate = lan.load_or_create_certificate(tmp_path / "combined.pem", [HOST])
    chain, separator, key = certificate.path.read_text().partition("-----BEGIN PRIVATE")
    (tmp_path / "chain.pem").write_text(chain)
    (tmp_path / "key.pem").write_text(separator + key)
    command = [COMMAND, "serve", "--workers", "1"]
    command += ["--certificate", tmp_path / "chain.pem", "--private-key", tmp_path / "key.pem"]
    with launch_server(command, tmp_path, certificate_path=certificate.path) as (_, client):
        response = client.get("/rooms")
    assert (response.url.scheme, response.status_code) == ("https", 200)


def test_serve_rejects_invalid_certificate(tmp_path):
    (path := tmp_path / "chain.pem").write_text("not a certificate")
    result = subprocess.run(
        [COMMAND, "serve", "--certificate", path], capture_output=True, text=True, timeout=60
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert str(path) in result.stderr


def test_lan_secrets_are_private_and_persistent(tmp_path):
    def load_secrets():
        key = lan.load_or_create_api_key(tmp_path / "key")
        return key, lan.load_or_create_certificate(tmp_path / "certificate.pem", [HOST])

    assert load_secrets() == load_secrets()
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600, 0o600]


def test_certificate_is_replaced_for_new_host(tmp_path):
    first = lan.load_or_create_certificate(tmp_path / "certificate.pem", [HOST])
    assert lan.load_or_create_certificate(first.path, [HOST, "localhost"]).fingerprint != first.fingerprint


def test_certificate_is_replaced_before_expiry(tmp_path, monkeypatch):
    monkeypatch.setattr(lan, "CERTIFICATE_LIFETIME", timedelta(days=3))
    first = lan.load_or_create_certificate(tmp_path / "certificate.pem", [HOST])
    assert lan.load_or_create_certificate(first.path, [HOST]).fingerprint != first.fingerprint
