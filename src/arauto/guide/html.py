"""The guide as HTML."""

from html import escape
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from arauto.guide.markdown import anchor
from arauto.guide.page import Page

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["image", "autolink"])


def fragment(markdown: str) -> str:
    tokens = _PARSER.parse(markdown)
    taken: set[str] = set()
    for token, content in pairwise(tokens):
        if token.type == "heading_open":
            name = anchor(content.content)
            while name in taken:
                name += "-1"
            taken.add(name)
            token.attrSet("id", name)
    return str(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def document(body: str, page: Page) -> str:
    style = (Path(__file__).parent / "guide.css").read_text(encoding="utf-8")
    return (
        f'<!doctype html>\n<html lang="{page.locale}">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(page.say('guide.title', product=page.product))}</title>\n"
        f"<style>\n{style}</style>\n</head>\n<body>\n<main>\n{body}</main>\n</body>\n</html>\n"
    )
