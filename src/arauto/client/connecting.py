"""The one failure to connect that httpx does not report as such."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx


@contextmanager
def reset_as_connect_error(request: httpx.Request) -> Iterator[None]:
    """Goes around an asynchronous `send`.

    When a connection is reset as it opens, uvloop drops its socket, and anyio then asks None for its peer.
    Nothing has been sent by then.
    """
    try:
        yield
    except AttributeError as error:
        if error.name != "getpeername":
            raise
        raise httpx.ConnectError("The connection was reset.", request=request) from error
