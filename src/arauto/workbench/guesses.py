"""What a body, a secret or a URL may have been before someone's mistake, each with that mistake in words."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import msgspec

from arauto.contracts import Contract
from arauto.contracts.payloads import decode_keeping_digits, one_line
from arauto.contracts.template import value_at
from arauto.errors import Refusal
from arauto.workbench.capture import Capture
from arauto.workbench.credentials import Credentials

RAW_BODY = "Verify the bytes as they arrive, before any JSON parser reads them."
_RESERIALISED = "The JSON was re-serialised"


def as_sent(body: bytes) -> bytes | None:
    """The body in the one-line form that Arauto sends; None if it is not JSON."""
    with suppress(Refusal):
        return one_line(body, max_bytes=len(body), max_depth=256)
    return None


def bodies(contract: Contract, body: bytes) -> Iterator[tuple[bytes, str]]:
    trimmed = body.removeprefix(b"\xef\xbb\xbf").strip()
    yield trimmed, "The body gained a line break, a space or a byte order mark at one end."
    for encoding in ("latin-1", "cp1252"):
        with suppress(UnicodeError):
            yield trimmed.decode().encode(encoding), f"The body was read as {encoding}, and not as UTF-8."
    with suppress(UnicodeError):
        yield trimmed.decode("cp1252").encode(), "The body was saved as cp1252, and not as UTF-8."
    if (line := as_sent(trimmed)) is None:
        return
    yield line, f"{_RESERIALISED}: its spaces, or the escapes of its accents or slashes, changed. {RAW_BODY}"
    document = decode_keeping_digits(line)
    if isinstance(document, str):
        yield document.encode(), f"{_RESERIALISED} as a string, inside quotes. {RAW_BODY}"
        return
    paths = contract.wire.body.paths
    kind = contract.event_types.get(str(value_at(document, paths.get("type", ()))))
    for data in (kind.example if kind else None, None):
        reordered = _in_order(document, contract.wire.body.outline, data and json.loads(data))
        yield msgspec.json.encode(reordered), f"{_RESERIALISED}: the order of its keys changed. {RAW_BODY}"


def secrets(contract: Contract, known: Credentials) -> Iterator[tuple[Credentials, str]]:
    prefix = contract.spec.secret.prefix
    changes: list[tuple[Callable[[str], str], str]] = [
        (lambda text: text.strip("\"'“”"), "The secret has quotes around it. Remove them."),
        (lambda text: "".join(text.split()), "The secret has a space or a line break inside. Remove it."),
        (lambda text: text.partition("=")[2] or text, "The secret starts with a variable's name. Remove it."),
    ]
    if prefix:
        changes += [
            (
                lambda text: prefix + text,
                f"The prefix {prefix} was dropped from the secret. It is part of the key.",
            ),
            (
                lambda text: text.removeprefix(prefix) or text,
                f"The secret has one {prefix} more than the sender's.",
            ),
        ]
    for change, cause in changes:
        with suppress(Refusal):
            yield replace(known, secrets=[change(secret.strip()) for secret in known.secrets]), cause


def urls(contract: Contract, known: Credentials, capture: Capture) -> Iterator[tuple[Credentials, str]]:
    if not known.url or not contract.wire.signs_url:
        return
    if contract.takes_query_order:
        for order in ("codepoint", "locale"):
            yield replace(known, query_order=order), f"The endpoint's query_order is {order}."
    headers, given = capture.headers, urlsplit(known.url)
    seen = urlsplit(capture.url() or known.url)
    original = urlsplit(headers.get("x-original-uri") or headers.get("x-forwarded-uri") or known.url)
    hosts = [given.netloc, seen.netloc, headers.get("x-forwarded-host", "").partition(",")[0].strip()]
    hosts += [host.partition(":")[0] for host in hosts]
    if port := headers.get("x-forwarded-port"):
        hosts += [f"{host}:{port}" for host in hosts if ":" not in host]
    paths = [
        given.path,
        seen.path,
        original.path,
        headers.get("x-forwarded-prefix", "").rstrip("/") + seen.path,
    ]
    paths += [path.removesuffix("/") if path.endswith("/") else f"{path}/" for path in paths]
    for host in filter(None, dict.fromkeys(hosts)):
        for path in dict.fromkeys(paths):
            for query in dict.fromkeys((given.query, seen.query, original.query, "")):
                for scheme in dict.fromkeys(("https", given.scheme)):
                    url = f"{scheme}://{host}{path}{'?' if query else ''}{query}"
                    yield (
                        replace(known, url=url),
                        f"The request was signed for {url}, not for {known.url}. If a proxy rewrote the URL, "
                        "verify with the one that was registered, from your configuration.",
                    )


def _in_order(node: Any, model: Any, example: Any) -> Any:
    """With its keys in the order of the body's template, and of the type's `example` inside the data."""
    if model == "{data}":
        model, example = example, None
    if isinstance(node, list) and isinstance(model, list) and model:
        return [_in_order(item, model[0], example) for item in node]
    if not isinstance(node, dict) or not isinstance(model, dict):
        return node
    return {key: _in_order(node[key], model.get(key), example) for key in {**model, **node} if key in node}
