"""Bringing tenants and endpoints over from another sender."""

from dataclasses import asdict

import msgspec
from fastapi import Response

from arauto import views
from arauto.api import problems
from arauto.api.routing import Routes, TheCaller, TheNode, answer
from arauto.errors import BadRows
from arauto.service import imports

routes = Routes(tags=["Tenants"])


@routes.on("POST", "/v1/imports", response_model=views.Import)
async def import_rows(node: TheNode, caller: TheCaller, form: imports.ImportForm) -> Response:
    """Creates or changes up to 10,000 tenants and 10,000 endpoints in one transaction: all or nothing.

    A repeat changes nothing. A 422 lists in `errors` a problem for each bad row, up to 100, whose `field`
    is like `endpoints.3.url`, counting from 0.
    """
    try:
        return answer(await imports.run(node, caller, form))
    except BadRows as refusal:
        errors = [problems.problem_of(row) for row in refusal.rows]
        body = msgspec.json.encode(asdict(problems.problem_of(refusal)) | {"errors": errors})
        return Response(body, refusal.status, media_type=problems.MEDIA_TYPE)
