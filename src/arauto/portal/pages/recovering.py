"""Pausing, resuming, and sending again what an endpoint missed."""

from datetime import timedelta

from starlette.responses import Response

from arauto.errors import Conflict, Invalid, Refusal
from arauto.portal.pages.endpoints import managed
from arauto.portal.visit import Pages, Visit
from arauto.service import activity, pausing, recovering
from arauto.service.forms import RecoveryForm, ResumeForm

pages = Pages()

# The form takes whole minutes, and its last one is included.
_REST_OF_MINUTE = timedelta(milliseconds=59_999)


@pages.on("POST", "/endpoints/{id}/pause")
async def pause(visit: Visit) -> Response:
    await pausing.pause(*visit.on_tenant, visit.id)
    return _back(visit, "paused")


@pages.on("GET POST", "/endpoints/{id}/resume")
async def resume(visit: Visit) -> Response:
    """Where anything is held or was missed, it asks first, unless `then` already says what to do with it."""
    endpoint, then = await managed(visit), visit.typed("then")
    gap = (await activity.gaps(*visit.on_tenant, visit.id)).get(visit.id)
    if gap is None:
        return _back(visit, None)
    if not visit.posted:
        return visit.render("resume", endpoint=endpoint, gap=gap)
    if then not in ("send", "skip") and (gap.held.value or gap.missed.value):
        return visit.redirect("endpoints", visit.id, "resume")
    await pausing.resume(*visit.on_tenant, visit.id, ResumeForm(skip_held=then == "skip"))
    if then == "skip" or gap.since is None:
        return _back(visit, "resumed")
    await recovering.recover(*visit.on_tenant, visit.id, RecoveryForm(since=gap.since))
    return visit.redirect("endpoints", visit.id, "recover", done="resumed")


@pages.on("GET POST", "/endpoints/{id}/recover")
async def recover(visit: Visit) -> Response:
    endpoint, words = await managed(visit), visit.words
    since, until = words.for_input(words.now - timedelta(days=1)), ""
    refused: Refusal | None = None
    if visit.posted:
        since, until = visit.typed("since"), visit.typed("until")
        try:
            await recovering.recover(*visit.on_tenant, visit.id, _range(visit, since, until))
            return visit.redirect("endpoints", visit.id, "recover", done="recovering")
        except (Invalid, Conflict) as refusal:
            refused = refusal
    latest = await recovering.latest(*visit.on_tenant, visit.id)
    return visit.render(
        "recover", refused=refused, endpoint=endpoint, since=since, until=until, recoveries=latest.data
    )


def _range(visit: Visit, since: str, until: str) -> RecoveryForm:
    start, end = visit.words.read_time(since, "since"), visit.words.read_time(until, "until")
    if start is None:
        raise Invalid("This is not a valid date.", field="since")
    if end and end < start:
        raise Invalid("The end is before the start.", field="until")
    return RecoveryForm(since=start, until=end and end + _REST_OF_MINUTE)


def _back(visit: Visit, done: str | None) -> Response:
    return visit.redirect(*(["endpoints", visit.id] if visit.typed("from") == "detail" else []), done=done)
