"""What a broker can do: as its CONNACK states on MQTT 5, and as far as it can be found by trying."""

import math
from typing import NamedTuple, Self

from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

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

    def room_for_payload(self, topic: str) -> float:
        return self.largest_packet - _PUBLISH_HEADER - len(topic.encode())


class WillTerms(NamedTuple):
    """How a last will is to be published."""

    qos: int
    retain: bool


# Best first. A broker that lacks either feature turns away a client whose will asks for it.
_WILL_TERMS = (WillTerms(1, True), WillTerms(1, False), WillTerms(0, True), WillTerms(0, False))
_REFUSALS_OF_A_WILL = ("Retain not supported", "QoS not supported")


class WillNegotiation:
    """Finds the best terms that a broker takes, afresh for each connection."""

    def __init__(self, speaks_mqtt5: bool, has_will: bool) -> None:
        self._speaks_mqtt5, self._has_will = speaks_mqtt5, has_will
        self._offered = self._last_taken = 0
        self._has_new_offer = False

    @property
    def offer(self) -> WillTerms:
        return _WILL_TERMS[self._offered]

    def refused(self, reason: ReasonCode | None) -> None:
        """Offer plainer terms next, if the will may be the cause. With no `reason`, the broker hung up."""
        may_be_for_the_will = not self._speaks_mqtt5 if reason is None else str(reason) in _REFUSALS_OF_A_WILL
        if self._has_will and may_be_for_the_will:
            self._offered = (self._offered + 1) % len(_WILL_TERMS)
            self._has_new_offer = bool(self._offered)

    def abilities(self, connack: Properties | None) -> Abilities:
        """Those of a broker that has accepted the offer."""
        stated = Abilities.stated(connack) if self._speaks_mqtt5 else Abilities()
        return stated._replace(qos=min(stated.qos, self.offer.qos), retain=stated.retain and self.offer.retain)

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
