"""Makes the blocking part of connections (name look-up, TCP, TLS) to one broker, off the event loop."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable

from paho.mqtt.client import Client

from edgephm.broker.client import Broker
from edgephm.broker.register import Register


class Dialler:
    def __init__(self, broker: Broker, register: Register | None = None) -> None:
        """Each session that it dials for is entered in `register`."""
        self.broker = broker
        self.register = register
        self._loop = asyncio.get_running_loop()
        # Each session has at most one call waiting, which bounds the queue.
        self._calls: queue.SimpleQueue[tuple[Client, Callable[[Client, str | None], None]] | None] = queue.SimpleQueue()
        self._closed = False
        threading.Thread(target=self._run, name=f"dial {broker}", daemon=True).start()

    def dial(self, client: Client, done: Callable[[Client, str | None], None]) -> None:
        self._calls.put((client, done))

    def close(self) -> None:
        self._closed = True
        self._calls.put(None)

    def _run(self) -> None:
        while (call := self._calls.get()) and not self._closed:
            client, done = call
            try:
                client.reconnect()
                failure = None
            except Exception as error:  # noqa: BLE001  (whatever it was, the session must try again)
                failure = self.broker.explain(error)
            with contextlib.suppress(RuntimeError):  # the loop has ended
                self._loop.call_soon_threadsafe(done, client, failure)
