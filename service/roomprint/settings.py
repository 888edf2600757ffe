"""Settings, from ROOMPRINT_* environment variables."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, FilePath, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from roomprint.errors import InputError, format_validation_errors

ENV_PREFIX = "ROOMPRINT_"
METRICS_DIRECTORY_ENV_VAR = "PROMETHEUS_MULTIPROC_DIR"  # must be set before prometheus_client is imported
DEFAULT_OWNER = "default"  # owns the rooms that are created while no keys are set
Timeout = Annotated[float, Field(gt=0, le=86_400)]
_KEY_ENTRY_PATTERN = re.compile(r"(?:(?P<owner>[\w.-]{1,64}):)?(?P<key>[!-9;-~]+)", re.ASCII)


def hash_api_key(key: str) -> str:
    """Hash an API key for lookup.

    Args:
        key: The key.

    Returns:
        Its SHA-256 digest in hexadecimal.
    """
    return hashlib.sha256(key.encode()).hexdigest()


def _split_list(text: object) -> object:
    return [item.strip() for item in text.split(",") if item.strip()] if isinstance(text, str) else text


def _parse_api_keys(text: str | dict[str, str]) -> dict[str, str]:
    # Maps each key's digest to its owner. The owner of a bare key is a prefix of its digest.
    if isinstance(text, dict):
        return text
    owners: dict[str, str] = {}
    for entry in text.split(",") if text else []:
        if not (match := _KEY_ENTRY_PATTERN.fullmatch(entry.strip())):
            raise ValueError("each comma-separated entry must be KEY or OWNER:KEY, in ASCII without spaces")
        if (digest := hash_api_key(match["key"])) in owners:
            raise ValueError("a key is listed twice")
        owners[digest] = match["owner"] or digest[:16]
    return owners


def get_data_directory() -> Path:
    """Locate the directory of the default database.

    Returns:
        The platform's per-user data directory for roomprint. It may not exist yet.
    """
    return user_data_path("roomprint", appauthor=False)


class Settings(BaseSettings):
    """The service's configuration. Each field name is public, as `ROOMPRINT_<NAME>`."""

    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True)

    database_url: str = Field(
        default_factory=lambda: f"sqlite:///{get_data_directory() / 'roomprint.db'}", repr=False
    )
    model: FilePath | None = None
    api_keys: Annotated[dict[str, str], NoDecode, BeforeValidator(_parse_api_keys)] = Field(
        default={}, repr=False
    )
    allowed_hosts: Annotated[list[str], NoDecode, BeforeValidator(_split_list)] = []
    trust_network: bool = False
    max_upload_bytes: PositiveInt = 2**31
    max_estimation_s: PositiveFloat = 7200
    max_rendering_s: PositiveFloat = 3700
    max_temporary_bytes: PositiveInt = 10 * 2**30  # fits the longest separation into six sources
    queue_length: PositiveInt = 64
    client_timeout_s: Timeout = 30
    shutdown_timeout_s: Annotated[int, Field(ge=1)] = 25
    database_timeout_s: Timeout = 5
    database_connections: PositiveInt = 24  # four servers fit PostgreSQL's default of 100, less 3 reserved
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"


def load_settings() -> Settings:
    """Read the settings from the environment.

    Returns:
        The validated settings.

    Raises:
        InputError: If a variable is invalid. Neither the message nor the traceback holds its value,
            which may be a key or a password.
    """
    try:
        return Settings()
    except ValidationError as error:
        errors = [{**entry, "loc": [f"{ENV_PREFIX}{entry['loc'][0]}".upper()]} for entry in error.errors()]
        raise InputError(format_validation_errors(errors, include_values=False)) from None
