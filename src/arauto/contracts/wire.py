"""A contract's body, headers and signatures, compiled and checked against one another."""

import re
from collections.abc import Iterator, Mapping

from arauto.contracts.attributes import Attributes
from arauto.contracts.headers import HEADER_NAME, HEADER_VALUE, TRANSPORT_HEADERS
from arauto.contracts.reader import Key, Mistake
from arauto.contracts.signatures import BODY_NAMES, Scheme
from arauto.contracts.spec import Spec
from arauto.contracts.template import JsonTemplate, Template, Values, is_number
from arauto.contracts.urls import URL_NAMES
from arauto.contracts.values import Message, getters

_DEFAULT_HEADERS = {"Content-Type": "application/json", "User-Agent": "Arauto/{version}"}


class Wire:
    def __init__(self, spec: Spec) -> None:
        for name in spec.tenant:
            if not re.fullmatch(r"[A-Za-z0-9_]+", name):
                raise Mistake(("tenant", name), "name an attribute with letters, digits and _ only.")
        available = getters(spec.time)
        tenant = {f"tenant.{name}": kind for name, kind in spec.tenant.items()}
        names = [*available, *tenant]
        bare = ["data", *(name for name in names if is_number(name) or tenant.get(name) == "integer")]
        self.body = JsonTemplate(
            spec.body.template, [*names, "data"], ("body", "template"), bare=bare, escaped=tenant
        )
        if "data" not in self.body.paths:
            raise Mistake(("body", "template"), "the event's data would be left out. Add {data}.")
        if spec.secret.key_id_prefix is not None:
            names.append("key_id")
        given = {name.lower() for name in spec.headers}
        defaults = {name: text for name, text in _DEFAULT_HEADERS.items() if name.lower() not in given}
        self.headers = {n: Template(t, names, ("headers", n)) for n, t in (defaults | spec.headers).items()}
        self.test_headers = {
            n: Template(t, names, ("test", "headers", n)) for n, t in spec.test.headers.items()
        }
        # Formats of the headers, one a line, without the signatures.
        self.lines, self.test_lines = _lines(self.headers), _lines(self.headers | self.test_headers)
        self.schemes = {name: Scheme(name, signature, names) for name, signature in spec.signatures.items()}
        self.header_names = self._check_headers()

        schemes = self.schemes.values()
        carriers = [
            *self.headers.values(),
            *self.test_headers.values(),
            *(scheme.value for scheme in schemes),
        ]
        in_headers = {name for template in carriers for name in template.names}
        self.signed = {name for scheme in schemes for name in scheme.signs.names}
        self.signs_url = not self.signed.isdisjoint(URL_NAMES)
        by_secret = [name for scheme in schemes if not scheme.by_client_key for name in scheme.signs.names]
        self.signs_time = any(name.startswith("sent_at") for name in by_secret)
        self._check_signatures()
        used = in_headers | self.signed | set(self.body.names)
        self.attributes = Attributes(spec.tenant, in_headers)
        self.overlaps = spec.secret.overlap is not None
        self._needs_tenant = bool(tenant)
        self._getters = [(name.encode(), get) for name, get in available.items() if name in used]

    def values(self, message: Message, now: int) -> Values:
        values = {b"data": message.data}
        for name, get in self._getters:
            values[name] = get(message, now)
        if self._needs_tenant:
            values.update(self.attributes.values(message.attributes))
        return values

    def _header_lines(self) -> Iterator[tuple[Key, str, str]]:
        for name, template in self.headers.items():
            yield ("headers", name), name, template.text
        for name, template in self.test_headers.items():
            yield ("test", "headers", name), name, template.text
        for name, scheme in self.schemes.items():
            spec = scheme.spec
            entries = [spec.each or "", spec.separator, spec.each_ed25519 or "", "{signature}"]
            yield ("signatures", name), spec.header, spec.value.replace("{signatures}", "".join(entries))

    def _check_headers(self) -> frozenset[str]:
        seen: dict[str, str] = {}
        for key, name, text in self._header_lines():
            if not HEADER_NAME.fullmatch(name):
                raise Mistake(key, f'"{name}" is not a header name. Use letters, digits and -.')
            if name.lower() in TRANSPORT_HEADERS:
                raise Mistake(key, f"the sender sets {name} itself. Remove it.")
            if name.lower() in seen:
                raise Mistake(key, f'the header is already set, as "{seen[name.lower()]}". Keep one of them.')
            if not HEADER_VALUE.fullmatch(text):
                raise Mistake(
                    key, "write a header's value in ASCII on one line, with no space at either end."
                )
            seen[name.lower()] = name
        return frozenset(seen)

    def _check_signatures(self) -> None:
        schemes = self.schemes.values()
        if not any(
            set(BODY_NAMES) & set(scheme.signs.names) for scheme in schemes if not scheme.by_client_key
        ):
            raise Mistake(("signatures",), "no secret signs the body. Add a signature that signs {body}.")
        known = {*BODY_NAMES, *URL_NAMES, *self.body.paths}
        known.update(name for header in self.headers.values() if header.readable for name in header.names)
        for scheme in schemes:
            for name in scheme.signs.names:
                if name not in known and name not in scheme.value.names:
                    raise Mistake(
                        ("signatures", scheme.name, "signs"),
                        f"a receiver cannot know {{{name}}}. Send it too, alone in a header or a field.",
                    )


def _lines(headers: Mapping[str, Template]) -> bytes:
    return b"\n".join(
        f"{name}: ".replace("%", "%%").encode() + value.format for name, value in headers.items()
    )
