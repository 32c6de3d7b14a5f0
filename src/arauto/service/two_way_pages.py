"""Pages of a list that can be walked in either direction."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from arauto.service import paging
from arauto.store.walks import Window


@dataclass(frozen=True)
class Walk:
    """Up to `limit` items past `cursor`, or from the list's near end."""

    cursor: str | None
    ascending: bool
    limit: int

    def window(self, width: int) -> Window:
        """For positions of `width` numbers. It takes one more, which tells whether the list goes on."""
        start = paging.read_cursor(self.cursor, (0,) * width) if self.cursor else None
        return Window(start, self.ascending, self.limit + 1)

    def through[T](self, items: Iterable[T], position: Callable[[T], Any]) -> TwoWayPage[T]:
        """For a list that is all in memory."""
        found = sorted(items, key=position, reverse=not self.ascending)
        if self.cursor and found:
            start = paging.read_cursor(self.cursor, position(found[0]))
            found = [i for i in found if (position(i) > start if self.ascending else position(i) < start)]
        return page_of(found[: self.limit], [position(item) for item in found])


@dataclass(frozen=True)
class TwoWayPage[T]:
    """In the order of the walk, with the cursors of the first and the last item."""

    items: list[T]
    first: str | None
    last: str | None
    more: bool


def page_of[T](items: list[T], positions: Sequence[object]) -> TwoWayPage[T]:
    """`positions` are those of the items, and of any that were found beyond them."""
    if not items:
        return TwoWayPage([], None, None, False)
    first, last = paging.write_cursor(positions[0]), paging.write_cursor(positions[len(items) - 1])
    return TwoWayPage(items, first, last, len(positions) > len(items))
