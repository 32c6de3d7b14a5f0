"""The product's name, logo and colour, and who may frame the portal."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from arauto.errors import SetupError
from arauto.settings import Settings

_Color = tuple[int, ...]

_IMAGES = {
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".webp": "image/webp",
    ".gif": "image/gif",
}
_ORIGIN = re.compile(r"https?://(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*(:(\d{1,5}|\*))?")
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
# The light and dark backgrounds of base.css on which text has the least contrast.
_LIGHT, _DARK = (232, 232, 240), (44, 48, 62)
# WCAG 2's level AA for text.
_READABLE = 4.5


@dataclass(frozen=True)
class Brand:
    name: str
    logo: bytes | None
    logo_type: str | None
    theme: str
    origins: list[str]
    # The path of ARAUTO_PUBLIC_URL, which a proxy in front takes off.
    root: str


def read_brand(settings: Settings) -> Brand:
    logo = logo_type = None
    if path := settings.brand_logo:
        if (logo_type := _IMAGES.get(path.suffix.lower())) is None:
            raise SetupError(f"ARAUTO_BRAND_LOGO: the file must be one of {', '.join(_IMAGES)}.")
        try:
            logo = path.read_bytes()
        except OSError as error:
            raise SetupError(f"ARAUTO_BRAND_LOGO: cannot read {path}: {error.strerror}.") from None
    origins = [origin.lower().rstrip("/") for origin in settings.portal_origins]
    for origin in origins:
        if not _ORIGIN.fullmatch(origin):
            raise SetupError(
                f"ARAUTO_PORTAL_ORIGINS: {origin!r} is not an origin, such as https://app.example.com."
            )
    root = urlsplit(settings.base_url).path
    return Brand(settings.brand_name, logo, logo_type, _theme(settings.brand_color), origins, root)


def _theme(hex: str) -> str:
    """Text in the brand's colour is darkened or lightened until it can be read."""
    color = tuple(bytes.fromhex(hex[1:]))
    colors = {
        "brand": color,
        "on-brand": _WHITE if contrast(color, _WHITE) >= _READABLE else _BLACK,
        "brand-on-light": _readable(color, _LIGHT, _BLACK),
        "brand-on-dark": _readable(color, _DARK, _WHITE),
    }
    return f":root {{ {' '.join(f'--{name}: #{bytes(value).hex()};' for name, value in colors.items())} }}\n"


def _readable(color: _Color, background: _Color, towards: _Color) -> _Color:
    mixes = (
        tuple(round(own + (other - own) * step / 20) for own, other in zip(color, towards, strict=True))
        for step in range(21)
    )
    return next(mix for mix in mixes if contrast(mix, background) >= _READABLE)


def contrast(one: _Color, other: _Color) -> float:
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(color: _Color) -> float:
    red, green, blue = (c / 255 / 12.92 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in color)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
