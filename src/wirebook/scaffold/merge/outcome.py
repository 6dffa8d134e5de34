"""The two ways in which a merge ends."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Merged:
    text: str
    notes: tuple[str, ...] = ()  # choices made in the user's favour, which a reviewer should hear of


class Conflict(Exception):
    """Both sides changed one thing differently. `shown` sets the versions side by side."""

    def __init__(self, reason: str, shown: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.shown = shown


def side_by_side(base: str, yours: str, new: str) -> str:
    """The three versions between the markers that git uses."""
    return f"<<<<<<< yours\n{yours}||||||| baseline\n{base}=======\n{new}>>>>>>> template\n"
