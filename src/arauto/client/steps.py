"""How an operation is written once for both clients.

An operation is a generator with no I/O. It yields steps, and a client carries them out, blocking or not.
The two descriptors give each client its own precise signature.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import update_wrapper
from typing import Any, Concatenate, Protocol, Self, overload


@dataclass(frozen=True)
class Request:
    """The step's result is an `httpx.Response`, or the `httpx.RequestError` that came in its place."""

    method: str
    path: str
    query: dict[str, str] = field(default_factory=dict)
    body: bytes | None = field(default=None, repr=False)
    slow: bool = False


@dataclass(frozen=True)
class Wait:
    seconds: float


@dataclass(frozen=True)
class Items[T]:
    """For the caller to iterate over."""

    items: Iterable[T]


type Steps[T] = Generator[Request | Wait, Any, T]
type Stream[T] = Generator[Request | Wait | Items[T], Any]


class _Blocking(Protocol):
    def _iterate[T](self, stream: Stream[T]) -> Iterator[T]: ...


class _Awaiting(Protocol):
    def _iterate[T](self, stream: Stream[T]) -> AsyncIterator[T]: ...


class _Method:
    def __init__(self, write: Callable[..., Any]) -> None:
        self.write = write
        self.__doc__ = write.__doc__

    def _bound(self, client: Any, carry_out: str) -> Any:
        if client is None:
            return self
        return update_wrapper(getattr(client, carry_out)(self.write), self.write.__get__(client))


class operation[**P, T](_Method):
    """A method that returns one answer."""

    def __init__(self, write: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        super().__init__(write)

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: _Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: _Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._bound(client, "_returning")


class listing[**P, T](_Method):
    """A method that returns an iterator, which makes requests as it is read."""

    def __init__(self, write: Callable[Concatenate[Any, P], Stream[T]]) -> None:
        super().__init__(write)

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: _Blocking, owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: _Awaiting, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._bound(client, "_iterating")


def as_stream[T](steps: Steps[T]) -> Stream[T]:
    yield Items([(yield from steps)])
