"""Adds shared options to a command, which typer reads from its signature."""

import inspect
from collections.abc import Callable, Iterable
from inspect import Parameter


def option(name: str, annotation: object, default: object = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def set_parameters(command: Callable[..., None], parameters: Iterable[Parameter]) -> None:
    signature = inspect.signature(command).replace(parameters=list(parameters))
    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
