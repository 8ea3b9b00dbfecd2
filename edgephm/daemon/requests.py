"""What other commands may ask of the store's one writer."""

from msgspec import Struct

from edgephm.reading import Reading
from edgephm.records.event import Action, Event


class Status(Struct, tag_field="request", tag="status"):
    """Answered with a GatewayStatus."""


class Act(Struct, tag_field="request", tag="act"):
    """Answered with the events that the action caused."""

    action: Action


class Load(Struct, tag_field="request", tag="load"):
    """Adds past readings to the history, to be judged by `Rebuild`. Answered with a Loaded."""

    transformer: str
    readings: list[Reading]
    refile_by: str | None = None  # who says that their origin is right, even if they are stored under the other


class Loaded(Struct):
    new: int = 0
    other_origin: int = 0  # they were stored under the other one


class Rebuild(Struct, tag_field="request", tag="rebuild"):
    """Judges the readings that are waiting for it. Answered with the events that this caused."""

    transformer: str


class MoveIn(Struct, tag_field="request", tag="move-in"):
    """Adds records that another gateway has judged, for `Adopt` to follow. Answered with a Loaded."""

    transformer: str
    by: str
    readings: list[Reading] = []
    voided: list[Reading] = []
    events: list[Event] = []
    actions: list[Action] = []


class Adopt(Struct, tag_field="request", tag="adopt"):
    """Takes over another gateway's alarms. Answered with the events of any readings that it had not judged."""

    transformer: str
    file_id: str
    former: str  # GATEWAY/TRANSFORMER
    state: bytes | None
    by: str
    is_trial: bool = False  # changes nothing, and is answered with a Loaded that says whether the file is new


Change = Act | Load | Rebuild | MoveIn | Adopt
