"""Kombu's memory broker, woken by each message instead of polling for it."""

import threading
from contextlib import suppress
from queue import Empty
from typing import Any

from kombu.transport import memory

_arrived = threading.Event()


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)
        _arrived.set()


class Transport(memory.Transport):
    Channel = Channel
    cycle: Any

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        while True:
            _arrived.clear()
            with suppress(Empty):
                self.cycle.get(self._deliver)
                return
            if not _arrived.wait(0.2):  # The worker looks for a stop signal in between.
                raise TimeoutError
