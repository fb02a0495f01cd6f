"""The few things that were used last, so that memory does not grow with a session."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    def __init__(self, size: int) -> None:
        self._size = size
        self._items: dict[Hashable, T] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if key in self._items:
                self._items[key] = self._items.pop(key)
            return self._items.get(key)

    def put(self, key: Hashable, item: T) -> T:
        with self._lock:
            self._items.pop(key, None)
            self._items[key] = item
            if len(self._items) > self._size:
                del self._items[next(iter(self._items))]
        return item

    def made(self, key: Hashable, make: Callable[[], T]) -> T:
        """Others are not kept waiting while it is made."""
        item = self.get(key)
        return self.put(key, make()) if item is None else item
