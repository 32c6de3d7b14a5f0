"""Markdown in which text from a contract or a user stays text."""

import re
from collections.abc import Iterable, Sequence

_MARKUP = re.compile(r"[\\`*\[\]<>#~&]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^([0-9]*)([-+=]|(?<=[0-9])[.)](?= |$))")
_CODE_SPAN = re.compile(r"`([^`]+)`")
_BULLET = re.compile(r"^ *[-*•] +", re.MULTILINE)


def text(words: str) -> str:
    """One line. Only `code spans` keep their meaning."""
    pieces = _CODE_SPAN.split(" ".join(words.split()))
    line = "".join(code(piece) if n % 2 else _MARKUP.sub(r"\\\g<0>", piece) for n, piece in enumerate(pieces))
    # Two spans side by side would read as one with other delimiters.
    return _BLOCK_START.sub(r"\1\\\2", line.replace("``", "` `"))


def prose(words: str) -> str:
    """Like `text`, but paragraphs and bulleted lists are kept."""
    blocks = []
    for paragraph in re.split(r"\n\s*\n", words.strip()):
        lead, *items = _BULLET.split(paragraph)
        blocks += [text(lead), bullets(map(text, items))]
    return "\n\n".join(filter(None, blocks))


def code(literal: str) -> str:
    line = re.sub(r"[\r\n]+", " ", literal) or '""'
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def fence(content: str, language: str = "text") -> str:
    ticks = _ticks(content, 3)
    return f"{ticks}{language}\n{content}\n{ticks}"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items if item)


def numbered(items: Iterable[str]) -> str:
    return "\n".join(f"{n}. {item}" for n, item in enumerate(filter(None, items), 1))


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def anchor(heading: str) -> str:
    """As GitHub makes it, so that the same links work in both formats."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _ticks(content: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])
