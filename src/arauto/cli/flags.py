"""Every setting as a flag, without loading the settings' libraries until a command needs them."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from arauto.cli.parameters import option, set_parameters

# A test holds these to the fields of `Settings`.
HELP = {
    "database": "A file path or a postgresql:// URL.",
    "listen": "The address and port to serve on.",
    "api_key": "An admin key for the production environment.",
    "secret_key": "Encrypts secrets; 32 characters or more.",
    "contract": "The contract of a tenant that names none.",
    "contracts_dir": "A folder of NAME.toml contracts.",
    "public_url": "The base of portal links; by default the listen address.",
    "allow_networks": "Non-public CIDRs that endpoints may use, comma-separated.",
    "allow_http": "Let endpoints use http:// URLs.",
    "ca_file": "Extra certificates to trust.",
    "proxy": "An egress proxy for every delivery.",
    "dns_servers": "Name servers for endpoints' hosts; by default the system's.",
    "role": "What this node does: api, worker or both.",
    "processes": "How many processes to run.",
    "courier": "Let a busy process hand its sending to a second one, if a core is spare.",
    "lease": "How long a silent node keeps its endpoints.",
    "drain_delay": "How long to go on serving after SIGTERM, while /readyz fails.",
    "max_in_flight": "Requests in flight in one process.",
    "max_data_bytes": "The size of an event's data, unless its contract says more.",
    "max_data_depth": "How deeply an event's data may nest.",
    "max_batch_events": "Events in one batch.",
    "max_batch_bytes": "The size of one batch.",
    "max_url_length": "Characters in an endpoint's URL.",
    "max_endpoints": "Endpoints of one tenant.",
    "request_timeout": "How long a request to the API may take to arrive.",
    "publish_rate_limit": "Events a second for each API key and process.",
    "audit_keep": "How long the audit log keeps an entry.",
    "delivery_numbers_above": "Makes every new delivery's number greater than this.",
    "smtp_url": "Sends notices by e-mail: smtp:// or smtps://user:pass@host.",
    "smtp_from": "The sender of those e-mails.",
    "brand_name": "The product's name in the portal and in e-mails.",
    "brand_logo": "An image file for the portal's header.",
    "brand_color": "The portal's accent colour.",
    "portal_origins": "Origins that may show the portal in an iframe, comma-separated.",
    "locale": "The language of e-mails, and the portal's default.",
    "metrics_key": "A key that reads /metrics and nothing else; 16 characters or more.",
    "log_format": "The form of log lines: text or json.",
    "log_level": "The least that is logged.",
}


def with_settings(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds these settings, or all, as flags. They reach the command as keyword arguments, None if absent."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        set_parameters(command, [*own, *map(_flag, names or HELP)])
        return command

    return decorate


def _flag(name: str) -> inspect.Parameter:
    kind: Any = bool if name in ("allow_http", "courier") else str
    flag = typer.Option(help=HELP[name], show_default=False, metavar="" if kind is bool else "VALUE")
    return option(name, Annotated[kind | None, flag])
