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
    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    listeners = {"default": {"type": "tcp", "bind": f"{host}:{port}"}}  # its default is every interface
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": listeners, "plugins": plugins})
    await broker.start()
    try:
        yield
    finally:
        await broker.shutdown()
