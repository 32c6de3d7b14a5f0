"""Reading and rotating an endpoint's secret."""

from starlette.responses import Response

from arauto import views
from arauto.errors import Conflict, Invalid
from arauto.portal.pages.endpoints import managed
from arauto.portal.visit import Pages, Visit
from arauto.service import secrets
from arauto.service.forms import RotationForm

pages = Pages()


async def readable(visit: Visit) -> views.Secret | None:
    return await secrets.get(*visit.on_tenant, visit.id) if visit.contract.secret_readable else None


@pages.on("GET POST", "/endpoints/{id}/rotate")
async def rotate(visit: Visit) -> Response:
    endpoint = await managed(visit)
    if not visit.posted:
        return visit.render("rotate", endpoint=endpoint, activate_at="")
    try:
        form = RotationForm(
            overlap=0 if visit.typed("overlap") == "none" else None,
            activate_at=visit.words.read_time(visit.typed("activate_at"), "activate_at"),
        )
        secret = await secrets.rotate(*visit.on_tenant, visit.id, form)
    except (Invalid, Conflict) as refusal:
        return visit.render(
            "rotate", refused=refusal, endpoint=endpoint, activate_at=visit.typed("activate_at")
        )
    return visit.render("secret", endpoint=endpoint, secret=secret, created=False)
