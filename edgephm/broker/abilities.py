"""What a broker can do: as its CONNACK states on MQTT 5, and as far as it can be found by trying."""

import math
from typing import NamedTuple, Self

from paho.mqtt.properties import Properties

_WIDEST_WINDOW = 200
_PUBLISH_HEADER = 10  # bytes, at most, besides the topic and the payload


class Abilities(NamedTuple):
    """The defaults are what is assumed on MQTT 3.1.1, which states nothing."""

    qos: int = 1
    retain: bool = True
    wildcards: bool = True
    window: int = 20  # how many messages may be unanswered
    largest_packet: float = math.inf
    session_expiry: float = math.inf

    @classmethod
    def stated(cls, connack: Properties | None) -> Self:
        return cls(
            qos=getattr(connack, "MaximumQoS", 1),
            retain=bool(getattr(connack, "RetainAvailable", True)),
            wildcards=bool(getattr(connack, "WildcardSubscriptionAvailable", True)),
            window=min(getattr(connack, "ReceiveMaximum", _WIDEST_WINDOW), _WIDEST_WINDOW),
            largest_packet=getattr(connack, "MaximumPacketSize", math.inf),
            session_expiry=getattr(connack, "SessionExpiryInterval", math.inf),
        )

    def within(self, terms: "WillTerms") -> Self:
        return self._replace(qos=min(self.qos, terms.qos), retain=self.retain and terms.retain)

    def room_for_payload(self, topic: str) -> float:
        return self.largest_packet - _PUBLISH_HEADER - len(topic.encode())


class WillTerms(NamedTuple):
    """How a last will is to be published."""

    qos: int
    retain: bool


# Best first. A broker that lacks either feature turns away a client whose will asks for it.
WILL_TERMS = (WillTerms(1, True), WillTerms(1, False), WillTerms(0, True), WillTerms(0, False))
REFUSALS_OF_A_WILL = ("Retain not supported", "QoS not supported")


class WillNegotiation:
    """Finds the best terms that a broker takes, afresh for each connection."""

    def __init__(self) -> None:
        self._offered = self._last_taken = 0
        self._has_new_offer = False

    @property
    def offer(self) -> WillTerms:
        return WILL_TERMS[self._offered]

    def refused(self) -> None:
        self._offered = (self._offered + 1) % len(WILL_TERMS)
        self._has_new_offer = bool(self._offered)

    def goes_on(self) -> bool:
        """Return whether the connection that has just ended was only a step, so that the next need not wait."""
        goes_on, self._has_new_offer = self._has_new_offer, False
        return goes_on

    def taken(self) -> bool:
        """Return whether to settle for them.

        On MQTT 3.1.1 a refusal is a closed connection, which a proxy also gives while its broker starts. So plainer
        terms must come out the best twice running.
        """
        settled = self._offered in (0, self._last_taken)
        self._offered, self._last_taken, self._has_new_offer = 0, self._offered, not settled
        return settled
