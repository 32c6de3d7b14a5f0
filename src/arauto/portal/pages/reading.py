"""Charts, notices and the integration guide."""

import asyncio
from functools import lru_cache

import msgspec
from markupsafe import Markup
from starlette.responses import Response

from arauto import guide
from arauto.contracts import Contract, EventType
from arauto.portal import charts
from arauto.portal.pages.endpoints import by_id
from arauto.portal.visit import Pages, Visit
from arauto.service import notices

pages = Pages()

_ON_A_PAGE = 25


@pages.on("GET", "/activity")
async def activity(visit: Visit) -> Response:
    chart = await charts.load(visit, visit.tenant.id, visit.asked("endpoint") or None)
    return visit.render("activity", chart=chart, endpoints=await by_id(visit))


@pages.on("GET POST", "/notices")
async def notice_list(visit: Visit) -> Response:
    if visit.posted:
        await notices.mark_all_read(*visit.on_tenant)
        return visit.redirect("notices", done="read")
    found = await notices.page(*visit.on_tenant, visit.asked("cursor"), _ON_A_PAGE)
    return visit.render(
        "notices", found=found, marks=visit.caller.role in notices.MARK.roles, endpoints=await by_id(visit)
    )


@pages.on("GET", "/guide")
async def integration_guide(visit: Visit) -> Response:
    types = msgspec.json.encode(list(visit.catalog.values()))
    text = await asyncio.to_thread(_guide, visit.contract, visit.words.locale, visit.brand.name, types)
    return visit.render("guide", guide=Markup(text))


@lru_cache(maxsize=16)
def _guide(contract: Contract, locale: str, product: str, types: bytes) -> str:
    """The event types come encoded, so that they can be part of the cache's key."""
    event_types = msgspec.json.decode(types, type=list[EventType])
    return guide.render(
        contract, locale=locale, format="fragment", product_name=product, event_types=event_types
    )
