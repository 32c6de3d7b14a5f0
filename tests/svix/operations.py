"""The operations in the OpenAPI document of Svix's open-source server, as of its SDKs' version 2.0."""

import re

import pytest
from svix.exceptions import HttpError, HTTPValidationError

OPERATIONS = {
    (method, f"/api/v1{path}")
    for path, methods in {
        "/app": "GET POST",
        "/app/*": "GET PUT PATCH DELETE",
        "/app/*/attempt/endpoint/*": "GET",
        "/app/*/attempt/msg/*": "GET",
        "/app/*/endpoint": "GET POST",
        "/app/*/endpoint/*": "GET PUT PATCH DELETE",
        "/app/*/endpoint/*/headers": "GET PUT PATCH",
        "/app/*/endpoint/*/msg": "GET",
        "/app/*/endpoint/*/recover": "POST",
        "/app/*/endpoint/*/secret": "GET",
        "/app/*/endpoint/*/secret/rotate": "POST",
        "/app/*/endpoint/*/send-example": "POST",
        "/app/*/endpoint/*/stats": "GET",
        "/app/*/msg": "GET POST",
        "/app/*/msg/*": "GET",
        "/app/*/msg/*/attempt/*": "GET",
        "/app/*/msg/*/attempt/*/content": "DELETE",
        "/app/*/msg/*/content": "DELETE",
        "/app/*/msg/*/endpoint": "GET",
        "/app/*/msg/*/endpoint/*/resend": "POST",
        "/auth/app-portal-access/*": "POST",
        "/auth/logout": "POST",
        "/event-type": "GET POST",
        "/event-type/*": "GET PUT PATCH DELETE",
        "/health": "GET HEAD",
        "/health/ping": "GET HEAD",
    }.items()
    for method in methods.split()
}
IN_NO_SDK = {("HEAD", "/api/v1/health"), ("GET", "/api/v1/health/ping"), ("HEAD", "/api/v1/health/ping")}


def not_called(calls):
    return {
        (method, pattern)
        for method, pattern in OPERATIONS
        if not any(method == m and re.fullmatch(pattern.replace("*", "[^/]+"), path) for m, path in calls)
    }


async def refusal(call):
    """The error that the SDK makes of the answer."""
    with pytest.raises((HttpError, HTTPValidationError)) as caught:
        await call
    return caught.value


async def status_of(call):
    return (await refusal(call)).status_code


async def request(server, method, path, body=None, *, key=None, token=None, **params):
    """Without an SDK. `body` is sent as it is if it is bytes."""
    headers = {"Authorization": f"Bearer {token or server.key}"} | ({"Idempotency-Key": key} if key else {})
    content = {"content" if isinstance(body, bytes) else "json": body}
    return await server.http.request(
        method, f"/api/v1{path}", headers=headers, params=params or None, **content
    )


async def call(server, method, path, body=None, *, expect=None, **options):
    response = await request(server, method, path, body, **options)
    assert response.status_code == expect if expect else response.is_success, (
        response.status_code,
        response.text,
    )
    return response.json() if response.content else None


async def shop(server, receiver, **endpoint):
    """The application `shop`, with the endpoint `erp`."""
    app = await call(server, "POST", "/app", {"name": "Shop", "uid": "shop"})
    await call(server, "POST", "/app/shop/endpoint", {"url": receiver.url(), "uid": "erp", **endpoint})
    return app


def message(n=1, **fields):
    return {"eventType": "order.created", "payload": {"n": n}, **fields}
