"""The names by which a broker knows the gateway's sessions."""

from edgephm.config.mqtt import BrokerSettings


def publisher_id(broker: BrokerSettings, gateway: str) -> str:
    return broker.client_id or f"edgephm-{gateway}"


def input_id(broker: BrokerSettings, gateway: str, number: int) -> str:
    """The transformer's number, unlike its name, survives a rename, and with it the broker's backlog."""
    return f"{publisher_id(broker, gateway)}-{number}"
