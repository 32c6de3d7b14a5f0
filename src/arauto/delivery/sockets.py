"""libcurl's sockets, watched by one selector that the event loop sees as a single descriptor."""

import asyncio
import selectors
from collections import deque
from collections.abc import Callable, Iterator

from pycurl import CSELECT_IN, CSELECT_OUT, POLL_IN, POLL_INOUT, POLL_OUT, POLL_REMOVE

_READ, _WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE
_EVENTS = {POLL_IN: _READ, POLL_OUT: _WRITE, POLL_INOUT: _READ | _WRITE}
_ACTIONS = {0: 0, _READ: CSELECT_IN, _WRITE: CSELECT_OUT, _READ | _WRITE: CSELECT_IN | CSELECT_OUT}


class Sockets[Owner]:
    """With `park`, a connection that libcurl sets aside stays in the selector: reuse costs no system call.

    libcurl closes such a connection without a word, so `forget` must hear of every descriptor that it
    opens, which may have the number of a parked one.
    """

    def __init__(self, on_ready: Callable[[], None], *, park: bool) -> None:
        self._park = park
        self._selector = selectors.DefaultSelector()
        self._registered: dict[int, int] = {}
        self._owners: dict[int, Owner] = {}
        self._ready: deque[tuple[selectors.SelectorKey, int]] = deque()
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._selector.fileno(), on_ready)

    def watcher(self, owner: Owner) -> Callable[[int, int, object, object], None]:
        """A socket callback for one multi handle."""
        owners, registered, park = self._owners, self._registered, self._park

        def watch(what: int, descriptor: int, _multi: object, _data: object) -> None:
            if what == POLL_REMOVE:
                owners.pop(descriptor, None)
                if not park or registered.get(descriptor) != POLL_IN:
                    self.forget(descriptor)
                return
            owners[descriptor] = owner
            if registered.get(descriptor) != what:
                self.forget(descriptor)
                if what in _EVENTS:
                    self._selector.register(descriptor, _EVENTS[what])
                    registered[descriptor] = what

        return watch

    def ready(self) -> Iterator[tuple[Owner, int, int]]:
        """The caller may stop early. Those that it left come first the next time, so that none starves."""
        ready = self._ready
        if not ready:
            ready.extend(self._selector.select(0))
        while ready:
            key, events = ready.popleft()
            if (owner := self._owners.get(key.fd)) is None:
                self.forget(key.fd)
            else:
                yield owner, key.fd, _ACTIONS[events]

    def forget(self, descriptor: int) -> None:
        if self._registered.pop(descriptor, None) is not None:
            self._selector.unregister(descriptor)

    def forget_parked(self) -> None:
        for descriptor in self._registered.keys() - self._owners.keys():
            self.forget(descriptor)

    def close(self) -> None:
        self._loop.remove_reader(self._selector.fileno())
        self._selector.close()
