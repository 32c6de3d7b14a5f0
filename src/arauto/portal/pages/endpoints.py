"""The endpoints' cards, one endpoint, and its test."""

from starlette.responses import Response

from arauto import views
from arauto.contracts import matches
from arauto.portal import charts
from arauto.portal.visit import Pages, Visit
from arauto.service import activity, deliveries, endpoints, trials
from arauto.service.access import MANAGE
from arauto.service.changes import reach
from arauto.service.forms import TrialForm, read_form

pages = Pages()

_RECENT = 8


async def by_id(visit: Visit) -> dict[str, views.Endpoint]:
    return {endpoint.id: endpoint for endpoint in (await endpoints.every(*visit.on_tenant)).values()}


async def managed(visit: Visit) -> views.Endpoint:
    """The endpoint of a page that is only for those who may change it."""
    await reach(visit.node, visit.caller, MANAGE, visit.tenant.id)
    return await endpoints.get(*visit.on_tenant, visit.id)


@pages.on("GET", "/")
async def cards(visit: Visit) -> Response:
    return visit.render("endpoints", endpoints=await by_id(visit), gaps=await activity.gaps(*visit.on_tenant))


@pages.on("GET", "/endpoints/{id}")
async def detail(visit: Visit) -> Response:
    endpoint = await endpoints.get(*visit.on_tenant, visit.id)
    recent = await deliveries.page(*visit.on_tenant, deliveries.Filters(endpoint.id), None, _RECENT)
    return visit.render(
        "endpoint",
        endpoint=endpoint,
        gaps=await activity.gaps(*visit.on_tenant, endpoint.id),
        chart=await charts.load(visit, visit.tenant.id, endpoint.id),
        recent=recent.data,
    )


@pages.on("GET POST", "/endpoints/{id}/remove")
async def remove(visit: Visit) -> Response:
    if not visit.posted:
        return visit.render("remove", endpoint=await managed(visit))
    await endpoints.delete(*visit.on_tenant, visit.id)
    return visit.redirect(done="removed")


@pages.on("GET POST", "/endpoints/{id}/test")
async def test(visit: Visit) -> Response:
    if visit.posted:
        form = read_form(TrialForm, {"type": visit.typed("type") or None})
        trial = await trials.send_test(*visit.on_tenant, visit.id, form)
        return visit.redirect("endpoints", visit.id, "test", result=trial.delivery_id)
    endpoint, result = await managed(visit), visit.asked("result")
    return visit.render(
        "test",
        endpoint=endpoint,
        result=await deliveries.get(*visit.on_tenant, result) if result else None,
        types=[]
        if visit.contract.spec.test.type
        else [t for t in visit.catalog if matches(endpoint.event_types, t)],
    )
