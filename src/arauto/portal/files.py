"""The style sheets, the script and the logo."""

import zlib
from collections.abc import Awaitable, Callable
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response

from arauto.portal.branding import Brand

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_ASSETS = {
    file.name: (file.read_bytes(), _TYPES[file.name.rpartition(".")[2]])
    for file in (files("arauto.portal") / "assets").iterdir()
}
VERSION = f"{zlib.crc32(b''.join(_ASSETS[name][0] for name in sorted(_ASSETS))):x}"
_HEADERS = {
    "Cache-Control": "max-age=300",
    "X-Content-Type-Options": "nosniff",
    # An SVG that is opened by itself could otherwise run a script on this origin.
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox",
}


def serving(brand: Brand) -> Callable[[Request], Awaitable[Response]]:
    known = _ASSETS | {"theme.css": (brand.theme.encode(), _TYPES["css"]), "logo": _ASSETS["icon.svg"]}
    if brand.logo and brand.logo_type:
        known["logo"] = (brand.logo, brand.logo_type)

    async def serve(request: Request) -> Response:
        if found := known.get(request.path_params["name"]):
            return Response(found[0], headers=_HEADERS, media_type=found[1])
        return Response(status_code=404)

    return serve
