"""The form that creates or changes an endpoint."""

from dataclasses import dataclass, field
from typing import Any

from starlette.responses import Response

from arauto import views
from arauto.contracts import EventType
from arauto.contracts.units import reads_two_ways
from arauto.errors import Conflict, Invalid, Refusal, TooLarge
from arauto.portal.pages.endpoints import managed
from arauto.portal.pages.secrets import readable
from arauto.portal.visit import Pages, Visit
from arauto.service import endpoints
from arauto.service.access import MANAGE
from arauto.service.changes import reach
from arauto.service.forms import EndpointChange, EndpointForm, read_form

pages = Pages()

_TEXTS = ("name", "url", "filter", "rate_limit", "max_concurrency", "client_key", "query_order")


@dataclass
class Typed:
    """The form as text, so that a refusal can show it again unchanged."""

    texts: dict[str, str] = field(default_factory=lambda: dict.fromkeys(_TEXTS, ""))
    all_types: bool = False
    types: list[str] = field(default_factory=list)
    patterns: str = ""
    headers: list[tuple[str, str]] = field(default_factory=list)
    ordered: bool = False


@pages.on("GET POST", "/new-endpoint")
async def create(visit: Visit) -> Response:
    await reach(visit.node, visit.caller, MANAGE, visit.tenant.id)
    if not visit.posted:
        return await _form(visit, None, Typed(all_types=not visit.catalog))
    typed = _posted(visit)
    try:
        endpoint = await endpoints.create(*visit.on_tenant, _read(EndpointForm, visit, typed))
    except (Invalid, Conflict, TooLarge) as refusal:
        return await _form(visit, None, typed, refusal)
    return visit.render("secret", endpoint=endpoint, secret=endpoint, created=True)


@pages.on("GET POST", "/endpoints/{id}/edit")
async def edit(visit: Visit) -> Response:
    endpoint = await managed(visit)
    if not visit.posted:
        return await _form(visit, endpoint, _stored(visit, endpoint))
    typed = _posted(visit)
    try:
        await endpoints.update(*visit.on_tenant, visit.id, _read(EndpointChange, visit, typed))
    except (Invalid, Conflict, TooLarge) as refusal:
        return await _form(visit, endpoint, typed, refusal)
    return visit.redirect(done="saved")


async def _form(
    visit: Visit, endpoint: views.Endpoint | None, typed: Typed, refused: Refusal | None = None
) -> Response:
    groups: dict[str, list[EventType]] = {}
    for kind in visit.catalog.values():
        groups.setdefault(kind.group.get(visit.words.locale, ""), []).append(kind)
    secret = await readable(visit) if endpoint else None
    return visit.render("form", refused=refused, endpoint=endpoint, typed=typed, groups=groups, secret=secret)


def _stored(visit: Visit, endpoint: views.Endpoint) -> Typed:
    rate, cap = str(endpoint.rate_limit or "").removesuffix(".0"), endpoint.max_concurrency
    texts = {
        "name": endpoint.name,
        "url": endpoint.url,
        "filter": endpoint.filter or "",
        "rate_limit": f"{rate}0" if reads_two_ways(rate) else rate,
        "max_concurrency": "" if cap == visit.contract.max_concurrency else str(cap),
        "client_key": "",
        "query_order": endpoint.query_order or "",
    }
    types = endpoint.event_types or []
    patterns = ", ".join(type for type in types if type not in visit.catalog)
    return Typed(texts, not types, types, patterns, list(endpoint.headers.items()), endpoint.ordered)


def _posted(visit: Visit) -> Typed:
    names, values = (
        [str(text).strip() for text in visit.form.getlist(n)] for n in ("header", "header_value")
    )
    return Typed(
        texts={name: visit.typed(name) for name in _TEXTS},
        all_types=visit.typed("scope") == "all",
        types=[str(type) for type in visit.form.getlist("type")],
        patterns=visit.typed("patterns"),
        headers=[pair for pair in zip(names, values, strict=False) if any(pair)],
        ordered=bool(visit.typed("ordered")),
    )


def _read[F: EndpointChange](kind: type[F], visit: Visit, typed: Typed) -> F:
    """What the form has no field for, such as OAuth, is left out and so keeps its value."""
    texts = typed.texts
    types = None if typed.all_types else [*typed.types, *typed.patterns.replace(",", " ").split()]
    values: dict[str, Any] = texts | {
        "event_types": types,
        "headers": dict(typed.headers),
        "ordered": typed.ordered,
        "rate_limit": texts["rate_limit"].replace(",", ".") or None,
        "max_concurrency": texts["max_concurrency"] or None,
        "query_order": texts["query_order"] or None,
    }
    if not texts["client_key"] and not visit.typed("drop_client_key"):
        del values["client_key"]
    if not texts["url"]:
        raise Invalid("Type the address that will receive the events.", field="url")
    if reads_two_ways(texts["rate_limit"]):
        raise Invalid(
            "This can be read in two ways. Leave out a thousands separator, or end a decimal with one more 0.",
            field="rate_limit",
        )
    if types == []:
        raise Invalid("Choose at least one event type.", field="event_types")
    if not all(name for name, _ in typed.headers):
        raise Invalid("A header needs both a name and a value.", field="headers")
    if len(values["headers"]) < len(typed.headers):
        raise Invalid("A header is given twice.", field="headers")
    try:
        return read_form(kind, values)
    except Invalid as refusal:
        # Pydantic's own sentences are in English only.
        if refusal.field == "rate_limit":
            raise Invalid("Type a number from 0.001 to 1000000.", field=refusal.field) from None
        if refusal.field == "max_concurrency":
            raise Invalid("Type a whole number from 1 to 512.", field=refusal.field) from None
        raise Invalid(
            "This is too long, or has a character that cannot be kept.", field=refusal.field
        ) from None
