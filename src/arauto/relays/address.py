"""Reads the SOURCE of `arauto relay`. No message here repeats it, since it may hold a password."""

import re
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from urllib.parse import SplitResult, parse_qsl, urlsplit

from arauto.errors import SetupError
from arauto.relays.outbox import open_outbox
from arauto.relays.source import Opener

# Each is the name of a module here and of an extra.
_BROKERS = {"kafka": "kafka", "amqp": "rabbitmq", "amqps": "rabbitmq", "nats": "nats"}
_HOST = r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?"
_BROKER_URL = re.compile(rf"\w+://([^/?#\[\]]*@)?{_HOST}(,{_HOST})*([/?][^#@]*)?")


@dataclass(frozen=True)
class Address:
    url: SplitResult
    options: dict[str, str]

    def check(self, required: str, optional: Iterable[str]) -> None:
        known = [required, *optional]
        for unknown in self.options.keys() - known:
            raise SetupError(f"The source has no option {unknown!r}. Its options are {', '.join(known)}.")
        if not self.options.get(required):
            raise SetupError(f"Name the {required} in the source's URL, with ?{required}=NAME.")

    @property
    def hosts(self) -> list[str]:
        return self.url.netloc.rpartition("@")[2].split(",")

    def tls(self) -> ssl.SSLContext | None:
        value = self.options.get("tls", "true" if "cafile" in self.options else "false").lower()
        if value not in ("true", "false"):
            raise SetupError("The source's tls option is true or false.")
        cafile = self.options.get("cafile")
        try:
            return ssl.create_default_context(cafile=cafile) if value == "true" else None
        except OSError as error:
            raise SetupError(f"The certificates in {cafile} cannot be read: {error.strerror}.") from None


def opener_of(source: str) -> Opener:
    scheme, found, _ = source.strip().partition("://")
    if not (found and (broker := _BROKERS.get(scheme.lower()))):
        return partial(open_outbox, source)
    if not _BROKER_URL.fullmatch(source.strip()):
        raise SetupError("The source is not a valid URL. Percent-encode any password in it.")
    url = urlsplit(source.strip())
    try:
        module = import_module(f"arauto.relays.{broker}")
    except ModuleNotFoundError as error:
        raise SetupError(f"This source needs {error.name}. Install Arauto with its {broker} extra.") from None
    address = Address(url, dict(parse_qsl(url.query, keep_blank_values=True)))
    address.check(module.REQUIRED, module.OPTIONAL)
    return partial(module.open_source, address)
