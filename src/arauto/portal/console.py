"""The operator's console. It spans the environment of the admin key that signed in."""

from starlette.responses import Response

from arauto import views
from arauto.errors import Forbidden, Invalid, NotFound, Refusal
from arauto.portal import charts
from arauto.portal.visit import Pages, Visit
from arauto.service import activity, audit, endpoints, keys, lookup, portal_links, tenants
from arauto.service.forms import KeyForm, read_form
from arauto.service.portal_links import PortalLinkForm

pages = Pages()
ROUTES = pages.routes

_ON_A_PAGE = 50


async def enter(visit: Visit) -> None:
    visit.shared["environment"] = visit.caller.environment


@pages.on("POST", "/sign-in")
async def sign_in(visit: Visit) -> Response:
    try:
        return visit.open("console", await portal_links.sign_in(visit.node, visit.typed("key")))
    except Forbidden:
        return visit.render(
            "console/sign_in", refused=Forbidden("The console takes an admin key.", field="key")
        )
    except Refusal as refusal:
        refusal.field = "key"
        return visit.render("console/sign_in", refused=refusal)


@pages.on("POST", "/sign-out")
async def sign_out(visit: Visit) -> Response:
    await portal_links.end(visit.node, visit.token)
    return visit.redirect()


@pages.on("GET", "/")
async def overview(visit: Visit) -> Response:
    found = await activity.overview(visit.node, visit.caller)
    return visit.render("console/overview", overview=found, chart=await charts.load(visit, None))


@pages.on("GET", "/tenants")
async def tenant_list(visit: Visit) -> Response:
    found = await tenants.page(visit.node, visit.caller, visit.asked("cursor"), _ON_A_PAGE, visit.asked("q"))
    return visit.render("console/tenants", found=found)


@pages.on("GET", "/tenants/{id}")
async def tenant_detail(visit: Visit) -> Response:
    on_tenant = visit.node, visit.caller, visit.id
    return visit.render(
        "console/tenant",
        subject=await tenants.get(*on_tenant),
        endpoints=list((await endpoints.every(*on_tenant)).values()),
        chart=await charts.load(visit, visit.id),
    )


@pages.on("POST", "/tenants/{id}/portal")
async def open_portal(visit: Visit) -> Response:
    form = read_form(PortalLinkForm, {"role": visit.typed("role"), "locale": visit.words.locale})
    link = await portal_links.create(visit.node, visit.caller, visit.id, form)
    place = [
        step
        for kind in ("deliveries", "endpoints")
        if visit.typed(kind)
        for step in (kind, visit.typed(kind))
    ]
    return visit.open("portal", link.token, *place)


@pages.on("GET", "/search")
async def search(visit: Visit) -> Response:
    id = visit.asked("q")
    return visit.render(
        "console/search", matches=(await lookup.find(visit.node, visit.caller, id)).data if id else []
    )


@pages.on("GET POST", "/keys")
async def key_list(visit: Visit) -> Response:
    typed = {name: visit.typed(name) for name in ("name", "role", "tenant_id")}
    refused: Refusal | None = None
    if visit.posted:
        try:
            form = read_form(KeyForm, typed | {"tenant_id": typed["tenant_id"] or None})
            return visit.render("console/key", key=await keys.create(visit.node, visit.caller, form))
        except NotFound:
            refused = Invalid("There is no tenant with this id.", field="tenant_id")
        except Invalid as refusal:
            refused = refusal
    found = await keys.page(visit.node, visit.caller, visit.asked("cursor"), _ON_A_PAGE)
    return visit.render("console/keys", refused=refused, found=found, typed=typed)


@pages.on("GET POST", "/keys/{id}/revoke")
async def revoke(visit: Visit) -> Response:
    if visit.posted:
        await keys.revoke(visit.node, visit.caller, visit.id)
        return visit.redirect("keys", done="revoked")
    found = await keys.page(visit.node, visit.caller, visit.asked("cursor"), _ON_A_PAGE)
    for key in found.data:
        if key.id == visit.id:
            return visit.render("console/revoke", key=key)
    raise NotFound("There is no such page.")


@pages.on("GET", "/audit")
async def audit_log(visit: Visit) -> Response:
    tenant_id = visit.asked("tenant") or None
    try:
        found = await audit.page(visit.node, visit.caller, tenant_id, visit.asked("cursor"), _ON_A_PAGE)
    except NotFound:
        found = views.Page([], None)
    return visit.render("console/audit", found=found)
