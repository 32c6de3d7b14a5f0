"""What RFC 9110 asks of methods."""


async def test_head_is_served_and_a_405_lists_every_method_of_the_path(arauto):
    assert (await arauto.http.head("/healthz")).status_code == 200
    for path, allowed in (
        ("/healthz", "GET, HEAD"),
        ("/openapi.json", "GET, HEAD"),
        ("/v1/tenants/acme/events", "GET, HEAD, POST"),
        ("/v1/tenants/acme/endpoints/ep_1", "DELETE, GET, HEAD, PATCH"),
        ("/api/v1/health", "GET, HEAD"),
        ("/api/v1/auth/logout", "POST"),
        ("/api/v1/app", "GET, HEAD, POST"),
        ("/api/v1/app/acme/msg/", "GET, HEAD, POST"),
    ):
        response = await arauto.http.put(path)
        assert (response.status_code, response.headers["allow"]) == (405, allowed)
