"""The names by which a broker knows the gateway's sessions. A broker's backlog goes with them, so they must last."""

import re

from edgephm.config.mqtt import BrokerSettings


def publisher_id(broker: BrokerSettings, gateway: str) -> str:
    """`edgephm-north-2` is an input of `north`, so the gateway `north-2` takes the number 0, which no input has."""
    if re.search(r"-[0-9]+$", gateway) and not broker.client_id:
        return input_id(broker, gateway, 0)
    return _stem(broker, gateway)


def input_id(broker: BrokerSettings, gateway: str, number: int, label: str = "") -> str:
    """The transformer's number, unlike its name, survives a rename."""
    return f"{_stem(broker, gateway)}-{number}" + (f":{label}" if label else "")


def _stem(broker: BrokerSettings, gateway: str) -> str:
    return broker.client_id or f"edgephm-{gateway}"
