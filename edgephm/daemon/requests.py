"""What other commands may ask of the store's one writer."""

from msgspec import Struct

from edgephm.reading import Reading
from edgephm.records.event import Action


class Status(Struct, tag_field="request", tag="status"):
    """Answered with a GatewayStatus."""


class Act(Struct, tag_field="request", tag="act"):
    """Answered with the events that the action caused."""

    action: Action


class Load(Struct, tag_field="request", tag="load"):
    """Adds past readings to the history, and no more. Answered with how many were new."""

    transformer: str
    readings: list[Reading]


class Rebuild(Struct, tag_field="request", tag="rebuild"):
    """Learns a transformer's baselines again from its history. Answered with the events that this caused."""

    transformer: str


Change = Act | Load | Rebuild
