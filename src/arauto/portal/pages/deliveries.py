"""The history of deliveries, one delivery's attempts, and their export."""

from datetime import timedelta
from typing import cast

from starlette.responses import Response, StreamingResponse

from arauto import views
from arauto.errors import Invalid, NotFound
from arauto.portal import labels, spreadsheet
from arauto.portal.pages.endpoints import by_id
from arauto.portal.visit import Pages, Visit
from arauto.service import browsing, deliveries, lookup, recovering

pages = Pages()

_ON_A_PAGE = 25
_FILTERS = ("q", "state", "type", "endpoint", "since", "until")
_REST_OF_DAY = timedelta(days=1, milliseconds=-1)
# An endpoint that is retried by hand has no limit on its attempts.
_ATTEMPTS_SHOWN = 30


def _filters(visit: Visit) -> deliveries.Filters:
    state = visit.asked("state")
    if state and state not in labels.STATES:
        raise Invalid("There is no such state.", field="state")
    since, until = (visit.words.read_time(visit.asked(name), name) for name in ("since", "until"))
    return deliveries.Filters(
        endpoint_id=visit.asked("endpoint") or None,
        event_id=visit.asked("q") or None,
        type=visit.asked("type") or None,
        state=cast(views.DeliveryState, state) or None,
        since=since,
        until=until and until + _REST_OF_DAY,
    )


@pages.on("GET", "/deliveries")
async def history(visit: Visit) -> Response:
    found = await browsing.page(*visit.on_tenant, _filters(visit), visit.asked("cursor"), _ON_A_PAGE)
    filters = {name: value for name in _FILTERS if (value := visit.asked(name))}
    if not found.data and (id := visit.asked("q")):
        matches = (await lookup.find(visit.node, visit.caller, id)).data
        # An event with exactly this id is only hidden by the other filters.
        known = any(match.kind in ("event", "message") and match.id == id for match in matches)
        for match in () if known else matches:
            if match.kind == "endpoint":
                return visit.redirect("endpoints", match.id)
            if match.kind in ("delivery", "attempt") and match.deliveries:
                return visit.redirect("deliveries", match.deliveries[0].id)
            if match.kind in ("event", "message"):
                return visit.redirect("deliveries", **filters | {"q": match.id})
    return visit.render("deliveries", found=found, filters=filters, endpoints=await by_id(visit))


@pages.on("GET", "/deliveries.csv")
async def export(visit: Visit) -> Response:
    return StreamingResponse(
        spreadsheet.rows(visit, _filters(visit), await by_id(visit)), media_type="text/csv"
    )


@pages.on("GET", "/deliveries/{id}")
async def detail(visit: Visit) -> Response:
    delivery = await deliveries.get(*visit.on_tenant, visit.id)
    return visit.render(
        "delivery",
        delivery=delivery,
        attempts=list(enumerate(delivery.attempts, 1))[: -_ATTEMPTS_SHOWN - 1 : -1],
        endpoint=(await by_id(visit)).get(delivery.endpoint_id),
    )


@pages.on("GET", "/deliveries/{id}/attempts/{number:int}")
async def body(visit: Visit) -> Response:
    """The bytes that were signed, which the page shows indented."""
    attempts = dict(enumerate((await deliveries.get(*visit.on_tenant, visit.id)).attempts, 1))
    attempt = attempts.get(visit.request.path_params["number"])
    if attempt is None or attempt.request.body is None:
        raise NotFound("There is no such page.")
    return Response(attempt.request.body, media_type="application/json")


@pages.on("POST", "/deliveries/{id}/resend")
async def resend(visit: Visit) -> Response:
    delivery = await recovering.resend(*visit.on_tenant, visit.id)
    return visit.redirect("deliveries", delivery.id, done="resent")
