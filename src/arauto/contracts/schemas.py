"""Checks an event's data against a JSON Schema."""

from typing import Any

lazy import jsonschema_rs

from arauto.contracts.payloads import parse
from arauto.errors import Invalid

_LONGEST_CAUSE = 300


class Validator:
    def __init__(self, schema: dict[str, Any]) -> None:
        try:
            self._compiled = jsonschema_rs.validator_for(
                schema,
                retriever=_refuse_to_fetch,
                # The default engine backtracks; this one runs in linear time on any data.
                pattern_options=jsonschema_rs.RegexOptions(),
                mask="the value",
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(getattr(error, "message", error))[:_LONGEST_CAUSE]
            raise Invalid("The schema cannot be used: {cause}.", field="schema", cause=cause) from None

    def check(self, data: bytes) -> None:
        self.check_parsed(parse(data))

    def check_parsed(self, document: Any) -> None:
        if self._compiled.is_valid(document):
            return
        try:
            self._compiled.validate(document)
        except ValueError as error:
            raise _refusal(error) from None


def _refuse_to_fetch(uri: str) -> Any:
    raise ValueError("a $ref may only point inside the schema")


def _refusal(error: Any) -> Invalid:
    missing = [error.kind.property] if error.kind.name == "required" else []
    steps = [*error.instance_path, *missing]
    path = "data" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    if missing:
        return Invalid("{path} is required.", field=path, path=path)
    cause = error.message[:_LONGEST_CAUSE]
    return Invalid(
        "{path} does not fit the event type's schema: {cause}.", field=path, path=path, cause=cause
    )
