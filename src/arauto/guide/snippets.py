"""Verification code for a contract, in four languages."""

import json
import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from arauto.clock import SECOND
from arauto.contracts import Contract
from arauto.guide.page import phrases
from arauto.guide.steps import Plan

LANGUAGES = {"python": "Python", "javascript": "Node.js", "php": "PHP", "go": "Go"}


def snippet(contract: Contract, language: str, locale: str = "en") -> str:
    """A whole source file. Its comments and messages are in the language of `locale`."""
    plan = Plan(contract.wire)
    steps = [*plan.steps, *plan.client_steps]
    compares = [step for step in steps if step.kind == "compare"]
    return (
        _templates()
        .get_template(f"{language}.jinja")
        .render(
            plan=plan,
            signed=contract.wire.signed,
            signs_url=contract.wire.signs_url,
            tolerance=contract.tolerance // SECOND,
            compares=compares,
            windows=[step for step in steps if step.kind == "window"],
            fields=[step for step in steps if step.kind == "field"],
            ed25519="ed25519" in contract.algorithms,
            base64_key=any(scheme.spec.key == "secret_base64" for scheme in contract.wire.schemes.values()),
            say=lambda key: phrases(locale)[f"code.{key}"],
        )
    )


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "code"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(quoted=_quoted, php_quoted=_php_quoted, camel=_camel)
    return environment


def _quoted(value: str | int) -> str:
    return json.dumps(value, ensure_ascii=False)


def _php_quoted(value: str | int) -> str:
    """PHP reads $ inside double quotes, and spells control characters in its own way."""
    if isinstance(value, int):
        return str(value)

    def escaped(found: re.Match[str]) -> str:
        known = {"\n": "\\n", "\\": "\\\\", '"': '\\"', "$": "\\$"}
        return known.get(found[0], f"\\x{ord(found[0]):02x}")

    return '"' + re.sub(r'[\x00-\x1f\\"$]', escaped, value) + '"'


def _camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)
