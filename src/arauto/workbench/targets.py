"""The URL of a developer's own receiver, and the client that calls it."""

import ssl
from pathlib import Path

import httpx
from ada_url import URL

from arauto.errors import Invalid
lazy from arauto.client.connecting import reset_as_connect_error


def read_target(typed: str) -> str:
    """Takes a URL, HOST:PORT/PATH or a local PORT/PATH. No address is refused: the user chose it."""
    text = typed.strip()
    if "://" not in text:
        port = text.removeprefix(":").partition("/")[0]
        text = f"http://localhost:{text.removeprefix(':')}" if port.isdecimal() else f"http://{text}"
    try:
        url = URL(text)
        if url.protocol in ("http:", "https:"):
            url.hash = ""
            return str(url.href)
    except ValueError:
        pass
    raise Invalid("{typed!r} is not a port, or an http:// or https:// URL.", typed=typed)


def open_client(ca_file: Path | None = None) -> httpx.AsyncClient:
    """Like the sender, it follows no redirect, returns no cookie and ignores proxy variables."""
    context = httpx.create_ssl_context(trust_env=False)
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except (OSError, ssl.SSLError) as error:
            raise Invalid("{path} holds no usable certificate: {cause}", path=ca_file, cause=error) from None
    # A new connection for each request, so that one that a receiver dropped cannot fail the next.
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.AsyncClient(verify=context, trust_env=False, timeout=None, limits=limits)


async def post(
    client: httpx.AsyncClient, url: str, headers: dict[str, str], body: bytes, most: int
) -> tuple[httpx.Response, bytes]:
    """The answer, and up to `most` bytes of its body as they came."""
    encoded = [(name.encode(), value.encode("latin-1", "replace")) for name, value in headers.items()]
    request = httpx.Request("POST", url, headers=encoded, content=body)
    with reset_as_connect_error(request):
        response = await client.send(request, stream=True)
    content = b""
    try:
        async for chunk in response.aiter_raw():
            content += chunk
            if len(content) >= most:
                break
    finally:
        await response.aclose()
    return response, content[:most]
