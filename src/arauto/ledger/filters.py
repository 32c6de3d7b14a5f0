"""An endpoint's filter: a JMESPath expression over an event's data, at a bounded cost."""

from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from arauto.errors import Invalid

LONGEST = 500
MOST_STEPS = 5_000

# Nothing here makes a value larger than the one it is given, so a short expression cannot build megabytes.
_FORMS = frozenset(
    {"field", "subexpression", "index", "index_expression", "slice", "identity", "current", "literal", "pipe"}
    | {"comparator", "and_expression", "or_expression", "not_expression", "function_expression"}
    | {"projection", "value_projection", "filter_projection", "flatten"}
)
_FUNCTIONS = (
    "abs",
    "contains",
    "ends_with",
    "keys",
    "length",
    "not_null",
    "starts_with",
    "to_number",
    "type",
)


class _TooCostly(Exception):
    pass


class _Counting(TreeInterpreter):
    steps = 0

    def visit(self, node: Any, *arguments: Any, **options: Any) -> Any:
        self.steps += 1
        if self.steps > MOST_STEPS:
            raise _TooCostly
        return super().visit(node, *arguments, **options)


@lru_cache(maxsize=4096)
def compile_filter(expression: str) -> Any:
    if len(expression) > LONGEST:
        raise Invalid("A filter has at most {limit} characters.", field="filter", limit=LONGEST)
    try:
        tree = jmespath.compile(expression).parsed
        _check(tree)
    except (JMESPathError, RecursionError) as error:
        cause = str(error).partition("\n")[0].removesuffix(", for expression:")
        raise Invalid("The filter is not valid JMESPath: {cause}", field="filter", cause=cause) from None
    return tree


def _check(node: Any) -> None:
    if not isinstance(node, dict):
        return
    form, children = node["type"], node["children"]
    if form == "multi_select_list" and all(child["type"] == "literal" for child in children):
        return
    if form not in _FORMS:
        raise Invalid("A filter may test values, but not build objects or lists of them.", field="filter")
    if form == "function_expression":
        name = node["value"]
        if name not in _FUNCTIONS:
            raise Invalid("A filter may call only: {names}.", field="filter", names=", ".join(_FUNCTIONS))
        wanted = len(Functions.FUNCTION_TABLE[name]["signature"])
        if len(children) < wanted or (len(children) > wanted and name != "not_null"):
            raise Invalid("{name}() takes {count} arguments.", field="filter", name=name, count=wanted)
    for child in children:
        _check(child)


def passes(expression: str, data: object) -> bool:
    """An event too large to judge within the bound passes: one too many is better than one lost."""
    try:
        value = _Counting().visit(compile_filter(expression), data)
    except _TooCostly:
        return True
    except TypeError, ValueError, ArithmeticError:
        # A field is missing, or of another type than the filter expects.
        return False
    return not (value is None or value is False or value in ("", [], {}))
