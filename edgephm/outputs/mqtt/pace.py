"""How many messages a second a broker will take. There is no limit until it shows that it has one."""

import math

_SLOWEST = 10
_HELD_SECONDS_BEFORE_RISING = 30
_RISE = 1.25


class Pace:
    def __init__(self) -> None:
        self.limit = self._proven_limit = math.inf
        self._second = -math.inf  # when the present one began
        self._sent = self._sent_before = 0  # in it, and in the one before
        self._held_seconds = 0

    def has_room(self, now: float) -> bool:
        if now - self._second >= 1:
            self._held_seconds += self._sent >= self.limit
            if self._held_seconds >= _HELD_SECONDS_BEFORE_RISING:  # the limit may have been an accident, or lifted
                self.limit, self._held_seconds = math.ceil(self.limit * _RISE), 0
            self._sent_before = self._sent if now - self._second < 2 else 0
            self._second, self._sent = now, 0
        return self._sent < self.limit

    def count(self) -> float:
        """Count a message, and return the speed at which it is being sent."""
        self._sent += 1
        return min(self._sent + self._sent_before, self.limit)

    def too_fast(self, speed: float, *, is_guess: bool = False) -> None:
        """The broker would not take a message that was sent at that speed."""
        if speed > _SLOWEST:
            self.limit, self._held_seconds = min(self.limit, max(_SLOWEST, speed // 2)), 0
            if not is_guess:
                self._proven_limit = self.limit

    def take_back_guesses(self) -> None:
        self.limit = max(self.limit, self._proven_limit)
