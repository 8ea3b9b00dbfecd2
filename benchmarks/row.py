"""One line of the results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    unit: str
    ours: float
    alternative: str  # its name, or "budget" where the goal is a plain figure
    theirs: float
    goal: float = 1.0  # the ratio to reach
    higher_is_better: bool = False

    @property
    def ratio(self) -> float:
        """How many times better edgephm is."""
        return self.ours / self.theirs if self.higher_is_better else self.theirs / self.ours

    def __str__(self) -> str:
        verdict = "met" if self.ratio >= self.goal else "MISSED"
        ours, theirs = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in (self.ours, self.theirs))
        return (
            f"| {self.what} | {ours} {self.unit} | {self.alternative}: {theirs} "
            f"| {self.ratio:.2f}x | {self.goal:g}x, {verdict} |"
        )
