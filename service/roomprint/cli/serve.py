"""The `roomprint serve` command."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from roomprint.errors import InputError

if TYPE_CHECKING:
    from roomprint.settings import Settings

LOOPBACK_ADDRESS = "127.0.0.1"
WILDCARD_ADDRESSES = ("0.0.0.0", "::")

app = typer.Typer()


def _print_qr_code(text: str) -> None:
    import segno

    segno.make_qr(text).terminal(drawing := io.StringIO(), compact=True)
    for line in drawing.getvalue().splitlines():
        typer.secho(line, fg="bright_white", bg="black")  # a light theme would invert the code


def _prepare_lan_access(
    settings: "Settings", host: str, port: int, certificate_path: Path | None
) -> tuple["Settings", Path]:
    from roomprint import lan
    from roomprint.settings import DEFAULT_OWNER, get_data_directory, hash_api_key

    hosts = lan.list_lan_addresses() if host in WILDCARD_ADDRESSES else [host]
    if not hosts or not port:
        raise InputError(
            "--lan needs a --port other than 0, and a network. Join the phone's Wi-Fi or hotspot."
        )
    key_path, fragment = get_data_directory() / "lan-api-key", ""
    if not settings.api_keys:
        key = lan.load_or_create_api_key(key_path)
        settings = settings.model_copy(update={"api_keys": {hash_api_key(key): DEFAULT_OWNER}})
        fragment = f"#/key/{quote(key, safe='')}"  # a browser does not send a fragment, so no log holds it
    links = [f"https://{f'[{name}]' if ':' in name else name}:{port}/{fragment}" for name in hosts]

    typer.echo("On a phone in the same network, scan the code or open a link:")
    _print_qr_code(links[0])
    typer.echo("\n".join(links))
    if fragment:
        typer.echo(f"The link holds the API key. To revoke it, delete {key_path} and restart.")
    if certificate_path is None:
        certificate = lan.load_or_create_certificate(get_data_directory() / "lan-certificate.pem", hosts)
        certificate_path = certificate.path
        typer.echo(
            "The browser warns about the self-signed certificate. Accept it if its SHA-256 fingerprint is"
        )
        typer.echo(certificate.fingerprint)
    return settings, certificate_path


@app.command("serve")
def serve(
    host: Annotated[
        str | None,
        typer.Option("--host", help="The address to listen on. Default: 127.0.0.1, or all with --lan."),
    ] = None,
    port: Annotated[int, typer.Option("--port", min=0, max=65_535, help="The TCP port.")] = 8000,
    worker_count: Annotated[
        int | None, typer.Option("--workers", min=1, help="Default: one for each core that it may use.")
    ] = None,
    certificate_path: Annotated[
        Path | None, typer.Option("--certificate", help="Serve HTTPS with this PEM certificate chain.")
    ] = None,
    private_key_path: Annotated[
        Path | None, typer.Option("--private-key", help="The certificate's key, if it is in another file.")
    ] = None,
    is_lan: Annotated[
        bool, typer.Option("--lan", help="Serve phones on this network, with HTTPS and an API key.")
    ] = False,
) -> None:
    """Run the HTTP service. Its settings are ROOMPRINT_* environment variables."""
    from roomprint.server import run_server
    from roomprint.settings import load_settings

    if private_key_path and not certificate_path:
        raise InputError(f"--private-key {private_key_path} needs --certificate.")
    settings, host = load_settings(), host or (WILDCARD_ADDRESSES[0] if is_lan else LOOPBACK_ADDRESS)
    if is_lan:
        settings, certificate_path = _prepare_lan_access(settings, host, port, certificate_path)
    run_server(
        settings,
        host=host,
        port=port,
        worker_count=worker_count,
        certificate_path=certificate_path,
        private_key_path=private_key_path,
    )
