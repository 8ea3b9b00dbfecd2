"""The sessions that take input from one broker, and whether it has kept them."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgephm.broker.session import Session


class Register:
    def __init__(self, known: Collection[str], remember: Callable[[str], None], forgot: Callable[[str], None]) -> None:
        """`known` is all that `remember` has ever been given. `forgot` is given a broker that has lost a session."""
        self.sessions: list[Session] = []
        self._known = set(known)
        self._remember = remember
        self._forgot = forgot

    def subscribed(self, session: "Session", resumed: bool) -> None:
        name = f"{session.broker} {session.client_id}"
        if name not in self._known:
            self._known.add(name)
            self._remember(name)
        elif not resumed:
            self._forgot(str(session.broker))
