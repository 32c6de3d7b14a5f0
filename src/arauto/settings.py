"""The server's settings. Each is an `ARAUTO_*` variable and a flag of `arauto serve`."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from arauto.contracts import parse_duration
from arauto.errors import SetupError

MIB = 1024 * 1024


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _networks(value: Any) -> Any:
    return [ip_network(item, strict=False) for item in _split(value)]


Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Networks = Annotated[list[IPv4Network | IPv6Network], NoDecode, BeforeValidator(_networks)]
Span = Annotated[int, BeforeValidator(lambda value: parse_duration(str(value))), Field(gt=0)]


def _setting(default: Any, description: str, **rules: Any) -> Any:
    return Field(default, description=description, **rules)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ARAUTO_", env_ignore_empty=True, frozen=True)

    database: str = _setting("arauto-data/arauto.db", "A file path or a postgresql:// URL.", repr=False)
    listen: str = _setting("127.0.0.1:8750", "The address and port to serve on.")
    api_key: SecretStr | None = _setting(None, "An admin key for the production environment.")
    secret_key: SecretStr | None = _setting(None, "Encrypts secrets; 32 characters or more.", min_length=32)
    contract: str = _setting("standard", "The contract of a tenant that names none.")
    contracts_dir: Path | None = _setting(None, "A folder of NAME.toml contracts.")
    public_url: str | None = _setting(None, "The base of portal links; by default the listen address.")

    allow_networks: Networks = _setting([], "Non-public CIDRs that endpoints may use, comma-separated.")
    allow_http: bool = _setting(False, "Let endpoints use http:// URLs.")
    ca_file: Path | None = _setting(None, "Extra certificates to trust.")
    proxy: SecretStr | None = _setting(None, "An egress proxy for every delivery.")
    dns_servers: Words = _setting([], "Name servers for endpoints' hosts; by default the system's.")

    role: Literal["both", "api", "worker"] = _setting("both", "What this node does: api, worker or both.")
    processes: int = _setting(1, "How many processes to run.", ge=1, le=64)
    lease: Span = _setting("8s", "How long a silent node keeps its endpoints.")
    max_in_flight: int = _setting(1536, "Requests in flight in one process.", ge=4)

    max_data_bytes: int = _setting(MIB, "The size of an event's data, unless its contract says more.", ge=2)
    max_data_depth: int = _setting(64, "How deeply an event's data may nest.", ge=1, le=256)
    max_batch_events: int = _setting(1000, "Events in one batch.", ge=1)
    max_batch_bytes: int = _setting(16 * MIB, "The size of one batch.", ge=1024)
    max_url_length: int = _setting(2048, "Characters in an endpoint's URL.", ge=16)
    max_endpoints: int = _setting(100, "Endpoints of one tenant.", ge=1)
    request_timeout: Span = _setting("30s", "How long a request to the API may take to arrive.")
    publish_rate_limit: int | None = _setting(None, "Events a second for each API key and process.", ge=1)

    smtp_url: SecretStr | None = _setting(None, "Sends notices by e-mail: smtp:// or smtps://user:pass@host.")
    smtp_from: str | None = _setting(None, "The sender of those e-mails.")

    brand_name: str = _setting("Arauto", "The product's name in the portal and in e-mails.")
    brand_logo: Path | None = _setting(None, "An image file for the portal's header.")
    brand_color: str = _setting("#5145cd", "The portal's accent colour.", pattern=r"^#[0-9a-fA-F]{6}$")
    portal_origins: Words = _setting([], "Origins that may show the portal in an iframe, comma-separated.")
    locale: Literal["en", "pt-BR"] = _setting("en", "The language of e-mails, and the portal's default.")

    log_format: Literal["text", "json"] = _setting("text", "The form of log lines: text or json.")
    log_level: Literal["debug", "info", "warning", "error"] = _setting("info", "The least that is logged.")

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, value: str) -> str:
        host, _, port = value.strip().rpartition(":")
        if not port.isdecimal() or int(port) > 65535:
            raise ValueError("it must be HOST:PORT, such as 127.0.0.1:8750")
        return f"{host or '127.0.0.1'}:{port}"

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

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
