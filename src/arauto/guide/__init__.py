"""The integration guide that a receiver's developer reads, generated from a contract."""

from collections.abc import Sequence
from typing import Literal, get_args

from arauto.contracts import LOCALES, Contract, EventType
from arauto.errors import Invalid
from arauto.guide import html, openapi, outline
from arauto.guide.page import Page
from arauto.guide.snippets import LANGUAGES, snippet

__all__ = ["FORMATS", "LANGUAGES", "Format", "render", "snippet"]

Format = Literal["markdown", "html", "fragment", "openapi"]
FORMATS: tuple[Format, ...] = get_args(Format)


def render(
    contract: Contract,
    *,
    locale: str,
    format: Format = "markdown",
    product_name: str | None = None,
    event_types: Sequence[EventType] | None = None,
) -> str:
    """`fragment` is the body of `html`, with no style or script. `openapi` is JSON.

    `event_types` are added to the contract's own, and replace those of the same name.
    """
    if locale not in LOCALES:
        raise Invalid("The guide is written in {locales}.", field="locale", locales=" and ".join(LOCALES))
    if format not in FORMATS:
        raise Invalid("The guide's formats are {formats}.", field="format", formats=", ".join(FORMATS))
    types = {**contract.event_types, **{kind.name: kind for kind in event_types or ()}}
    page = Page(contract, locale, product_name or contract.title, list(types.values()))
    if format == "openapi":
        return openapi.document(page)
    markdown = outline.write(page)
    if format == "markdown":
        return markdown
    body = html.fragment(markdown)
    return body if format == "fragment" else html.document(body, page)
