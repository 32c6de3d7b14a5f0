"""Endpoints, through their whole life."""

from arauto import views
from arauto.api.routing import Limit, Routes, T, TheCaller, TheNode
from arauto.service import endpoints, pausing, recovering, secrets, trials
from arauto.service.forms import (
    EndpointChange,
    EndpointForm,
    RecoveryForm,
    ResumeForm,
    RotationForm,
    TrialForm,
)

routes = Routes(tags=["Endpoints"])
E = T + "/endpoints/{id}"


@routes.on("POST", T + "/endpoints", 201)
async def create_endpoint(
    node: TheNode, caller: TheCaller, tenant: str, form: EndpointForm
) -> views.NewEndpoint:
    """Under some contracts this answer is the only time that the secret is shown."""
    return await endpoints.create(node, caller, tenant, form)


@routes.on("GET", T + "/endpoints")
async def list_endpoints(
    node: TheNode, caller: TheCaller, tenant: str, cursor: str | None = None, limit: Limit = 100
) -> views.Page[views.Endpoint]:
    return await endpoints.page(node, caller, tenant, cursor, limit)


@routes.on("GET", E)
async def get_endpoint(node: TheNode, caller: TheCaller, tenant: str, id: str) -> views.Endpoint:
    return await endpoints.get(node, caller, tenant, id)


@routes.on("PATCH", E)
async def update_endpoint(
    node: TheNode, caller: TheCaller, tenant: str, id: str, form: EndpointChange
) -> views.Endpoint:
    return await endpoints.update(node, caller, tenant, id, form)


@routes.on("DELETE", E, 204)
async def delete_endpoint(node: TheNode, caller: TheCaller, tenant: str, id: str) -> None:
    """Cancels its pending deliveries. Its history stays."""
    await endpoints.delete(node, caller, tenant, id)


@routes.on("GET", E + "/secret")
async def get_secret(node: TheNode, caller: TheCaller, tenant: str, id: str) -> views.Secret:
    """403 where the contract shows a secret only once."""
    return await secrets.get(node, caller, tenant, id)


@routes.on("POST", E + "/rotate-secret")
async def rotate_secret(
    node: TheNode, caller: TheCaller, tenant: str, id: str, form: RotationForm | None = None
) -> views.Secret:
    return await secrets.rotate(node, caller, tenant, id, form or RotationForm())


@routes.on("POST", E + "/pause")
async def pause_endpoint(node: TheNode, caller: TheCaller, tenant: str, id: str) -> views.Endpoint:
    return await pausing.pause(node, caller, tenant, id)


@routes.on("POST", E + "/resume")
async def resume_endpoint(
    node: TheNode, caller: TheCaller, tenant: str, id: str, form: ResumeForm | None = None
) -> views.Endpoint:
    """Sends what was held, unless `skip_held` is set."""
    return await pausing.resume(node, caller, tenant, id, form or ResumeForm())


@routes.on("POST", E + "/test")
async def test_endpoint(
    node: TheNode, caller: TheCaller, tenant: str, id: str, form: TrialForm | None = None
) -> views.Trial:
    """Sends one test event, even while paused, and answers with the result."""
    return await trials.send_test(node, caller, tenant, id, form or TrialForm())


@routes.on("POST", E + "/recover", 202)
async def recover_endpoint(
    node: TheNode, caller: TheCaller, tenant: str, id: str, form: RecoveryForm
) -> views.Recovery:
    """Sends, in the background, each event accepted in the range that this endpoint wants and has not had."""
    return await recovering.recover(node, caller, tenant, id, form)


@routes.on("GET", E + "/recoveries")
async def list_recoveries(
    node: TheNode, caller: TheCaller, tenant: str, id: str
) -> views.Page[views.Recovery]:
    """The latest twenty, newest first."""
    return await recovering.latest(node, caller, tenant, id)


@routes.on("GET", E + "/recoveries/{recovery}")
async def get_recovery(
    node: TheNode, caller: TheCaller, tenant: str, id: str, recovery: str
) -> views.Recovery:
    return await recovering.get(node, caller, tenant, id, recovery)
