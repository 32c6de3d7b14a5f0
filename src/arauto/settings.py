"""The server's settings. Each is an `ARAUTO_*` variable and a flag of `arauto serve`."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from arauto.clock import DAY, SECOND
from arauto.contracts import parse_duration
from arauto.errors import SetupError

MIB = 1024 * 1024
SHORTEST_SECRET_KEY = 32


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _networks(value: Any) -> Any:
    return [ip_network(item, strict=False) for item in _split(value)]


Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Networks = Annotated[list[IPv4Network | IPv6Network], NoDecode, BeforeValidator(_networks)]
_DURATION = BeforeValidator(lambda value: parse_duration(value) if isinstance(value, str) else value)
_LOWER = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Span = Annotated[int, _DURATION, Field(gt=0)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ARAUTO_", env_ignore_empty=True, frozen=True)

    database: str = Field("arauto-data/arauto.db", repr=False)
    listen: str = "127.0.0.1:8750"
    api_key: SecretStr | None = None
    secret_key: SecretStr | None = Field(None, min_length=SHORTEST_SECRET_KEY)
    contract: str = "standard"
    contracts_dir: Path | None = None
    public_url: str | None = None

    allow_networks: Networks = []
    allow_http: bool = False
    ca_file: Path | None = None
    proxy: SecretStr | None = None
    dns_servers: Words = []

    role: Literal["both", "api", "worker"] = "both"
    processes: int = Field(1, ge=1, le=64)
    courier: bool = True
    lease: Span = 8 * SECOND
    drain_delay: Annotated[int, _DURATION, Field(ge=0)] | None = None
    max_in_flight: int = Field(1536, ge=4)

    max_data_bytes: int = Field(MIB, ge=2)
    max_data_depth: int = Field(64, ge=1, le=256)
    max_batch_events: int = Field(1000, ge=1)
    max_batch_bytes: int = Field(16 * MIB, ge=1024)
    max_url_length: int = Field(2048, ge=16)
    max_endpoints: int = Field(100, ge=1)
    request_timeout: Span = 30 * SECOND
    publish_rate_limit: int | None = Field(None, ge=1)

    audit_keep: Span = 365 * DAY
    # Half of what a receiver's float holds exactly, which leaves the other half to count through.
    delivery_numbers_above: int | None = Field(None, ge=0, le=2**52)

    smtp_url: SecretStr | None = None
    smtp_from: str | None = None

    brand_name: str = "Arauto"
    brand_logo: Path | None = None
    brand_color: str = Field("#5145cd", pattern=r"^#[0-9a-fA-F]{6}$")
    portal_origins: Words = []
    locale: Literal["en", "pt-BR"] = "en"

    metrics_key: SecretStr | None = Field(None, min_length=16)
    log_format: Annotated[Literal["text", "json"], _LOWER] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _LOWER] = "info"

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, value: str) -> str:
        host, _, port = value.strip().rpartition(":")
        if not port.isdecimal() or int(port) > 65535:
            raise ValueError("it must be HOST:PORT, such as 127.0.0.1:8750")
        return f"{host or '127.0.0.1'}:{port}"

    @field_validator("api_key")
    @classmethod
    def _unset_if_blank(cls, key: SecretStr | None) -> SecretStr | None:
        """An empty secret file still has its line end, and a blank key would let anyone into the console."""
        text = key.get_secret_value().strip() if key else ""
        return SecretStr(text) if text else None

    @field_validator("public_url")
    @classmethod
    def _web_address(cls, value: str | None) -> str | None:
        """A bare host names the proxy in front, which ends TLS."""
        if not (text := (value or "").strip()):
            return None
        url = urlsplit(text if "://" in text else f"https://{text}")
        if url.scheme not in ("http", "https") or not url.hostname or url.query or url.fragment:
            raise ValueError("it must be like https://hooks.example.com, with a path at most")
        return url.geturl()

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @property
    def given_secret_key(self) -> str | None:
        return self.secret_key.get_secret_value() if self.secret_key else None

    @property
    def base_url(self) -> str:
        return (self.public_url or f"http://{self.listen}").rstrip("/")


def read_settings(**flags: Any) -> Settings:
    """The settings from the environment, with the flags that were given on top."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        causes = [
            f"ARAUTO_{str(problem['loc'][0]).upper()}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        ]
        raise SetupError("\n".join(causes)) from None
