"""Who may use each route. A route that is missing here fails the walk."""

OPEN = None
ADMIN = {"admin"}
PUBLISH = ADMIN | {"publish"}
READ_ALL = ADMIN | {"read"}
MANAGE = ADMIN | {"tenant"}
READ = READ_ALL | MANAGE | {"read of the tenant"}
MANAGE_LINK = {"manage link"}
LINK = MANAGE_LINK | {"view link"}
CONSOLE = {"console"}

T, A = "/v1/tenants/{tenant}", "/api/v1/app/{app_id}"
E, AE = f"{T}/endpoints/{{id}}", f"{A}/endpoint/{{endpoint_id}}"
AM, P = f"{A}/msg/{{msg_id}}", "/portal/endpoints/{id}"

_TABLE = [
    (OPEN, "GET", ["/healthz", "/readyz", "/openapi.json", "/docs", "/portal/assets/{name}"]),
    (OPEN, "GET", ["/portal", "/console", "/api/v1/openapi.json", "/api/v1/health", "/api/v1/health/ping"]),
    ({"metrics"}, "GET", ["/metrics"]),
    # Arauto's API
    (PUBLISH, "POST", ["/v1/events", f"{T}/events"]),
    (
        READ_ALL,
        "GET",
        ["/v1/tenants", "/v1/event-types", "/v1/event-types/{name}", "/v1/contracts", "/v1/audit"],
    ),
    (READ, "GET", [T, f"{T}/endpoints", E, f"{E}/recoveries", f"{E}/recoveries/{{recovery}}"]),
    (READ, "GET", [f"{T}/events", f"{T}/events/{{id}}", f"{T}/deliveries", f"{T}/deliveries/{{id}}"]),
    (READ, "GET", [f"{T}/event-types", f"{T}/notices", f"{T}/audit", f"{T}/lookup", "/v1/lookup"]),
    (MANAGE, "GET", [f"{E}/secret"]),
    (MANAGE, "PATCH DELETE", [E]),
    (MANAGE, "POST", [f"{E}/{step}" for step in ("rotate-secret", "test", "recover", "pause", "resume")]),
    (MANAGE, "POST", [f"{T}/endpoints", f"{T}/deliveries/{{id}}/resend"]),
    (MANAGE, "POST", [f"{T}/notices/read", f"{T}/notices/{{id}}/read"]),
    (MANAGE, "POST DELETE", [f"{T}/portal-links"]),
    (ADMIN, "PUT DELETE", [T, "/v1/event-types/{name}"]),
    (ADMIN, "GET POST", ["/v1/keys"]),
    (ADMIN, "POST", ["/v1/imports"]),
    (ADMIN, "DELETE", ["/v1/keys/{id}", f"{T}/events/{{id}}/data"]),
    # Svix's API
    (PUBLISH, "POST", [f"{A}/msg"]),
    (READ_ALL, "GET", ["/api/v1/app"]),
    (READ | LINK, "GET", ["/api/v1/event-type", "/api/v1/event-type/{event_type_name}"]),
    (READ | LINK, "GET", [A, f"{A}/endpoint", AE, f"{AE}/headers", f"{AE}/stats", f"{AE}/msg"]),
    (READ | LINK, "GET", [f"{A}/msg", AM, f"{AM}/endpoint", f"{AM}/attempt/{{attempt_id}}"]),
    (READ | LINK, "GET", [f"{A}/attempt/endpoint/{{endpoint_id}}", f"{A}/attempt/msg/{{msg_id}}"]),
    (MANAGE | MANAGE_LINK, "GET", [f"{AE}/secret"]),
    (MANAGE | MANAGE_LINK, "PUT PATCH DELETE", [AE]),
    (MANAGE | MANAGE_LINK, "PUT PATCH", [f"{AE}/headers"]),
    (MANAGE | MANAGE_LINK, "POST", [f"{AE}/secret/rotate", f"{AE}/recover", f"{AE}/send-example"]),
    (MANAGE | MANAGE_LINK, "POST", [f"{A}/endpoint", f"{AM}/endpoint/{{endpoint_id}}/resend"]),
    (MANAGE, "POST", ["/api/v1/auth/app-portal-access/{app_id}"]),
    (LINK, "POST", ["/api/v1/auth/logout"]),
    (ADMIN, "POST", ["/api/v1/app", "/api/v1/event-type"]),
    (ADMIN, "PUT PATCH DELETE", [A, "/api/v1/event-type/{event_type_name}"]),
    (ADMIN, "DELETE", [f"{AM}/content", f"{AM}/attempt/{{attempt_id}}/content"]),
    # The portal
    (LINK, "GET", [f"/portal/{page}" for page in ("", "activity", "notices", "guide", "deliveries.csv")]),
    (LINK, "GET", [P, "/portal/deliveries", "/portal/deliveries/{id}"]),
    (LINK, "GET", ["/portal/deliveries/{id}/attempts/{number:int}"]),
    (
        MANAGE_LINK,
        "GET POST",
        [f"{P}/{page}" for page in ("edit", "test", "rotate", "recover", "resume", "remove")],
    ),
    (MANAGE_LINK, "GET POST", ["/portal/new-endpoint"]),
    (MANAGE_LINK, "POST", [f"{P}/pause", "/portal/deliveries/{id}/resend", "/portal/notices"]),
    # The console. Signing in takes the key in its form.
    (ADMIN, "POST", ["/console/sign-in"]),
    (CONSOLE, "GET", [f"/console/{page}" for page in ("", "tenants", "tenants/{id}", "search", "audit")]),
    (CONSOLE, "GET POST", ["/console/keys", "/console/keys/{id}/revoke"]),
    (CONSOLE, "POST", ["/console/tenants/{id}/portal", "/console/sign-out"]),
]
RULES = {
    (method, path): allowed
    for allowed, methods, paths in _TABLE
    for path in paths
    for method in methods.split()
}
