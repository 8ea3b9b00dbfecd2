"""The demo's own MQTT broker. It speaks only 3.1.1, and keeps nothing for a client that is away."""

import contextlib
import logging
from collections.abc import AsyncIterator

from edgephm.errors import InputError


@contextlib.asynccontextmanager
async def embedded_broker(host: str, port: int) -> AsyncIterator[None]:
    try:
        from amqtt.broker import Broker
    except ImportError:
        raise InputError("the demo's broker is not installed; in the checkout, run: pip install '.[demo]'") from None

    class Mended(Broker):  # type: ignore[misc]
        async def _publish_retained_messages_for_subscription(self, wanted: tuple[str, int], session: object) -> None:
            """amqtt sends a new client what everyone else has subscribed to, and fails if one subscribes meanwhile."""
            if any(subscriber is session for subscriber, _ in self.subscriptions.get(wanted[0], ())):
                await super()._publish_retained_messages_for_subscription(wanted, session)

    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    listeners = {"default": {"type": "tcp", "bind": f"{host}:{port}"}}  # its default is every interface
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Mended({"listeners": listeners, "plugins": plugins})
    await broker.start()
    try:
        yield
    finally:
        await broker.shutdown()
