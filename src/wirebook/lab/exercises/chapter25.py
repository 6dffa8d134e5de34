"""Replicas and tracing."""

import math
from collections.abc import Callable

from wirebook.lab.exercises import expect, raises
from wirebook.lab.traces import Span
from wirebook.wire.errors import ServerGone, Unreachable, WireError

Replica = Callable[[], str]


def exercise_1(deliver: Callable[[list[Replica]], str]) -> None:
    paid: list[str] = []

    def healthy() -> str:
        paid.append("once")
        return "receipt"

    def dead() -> str:
        raise Unreachable("connection refused")

    def dying() -> str:
        paid.append("once")
        raise ServerGone("the connection broke before the answer came")

    for replicas, what in [([healthy, healthy], "both are well"), ([dead, dead, healthy], "two are dead")]:
        paid.clear()
        expect(deliver(replicas) == "receipt", f"Return the first answer that comes, as when {what}.")
        expect(len(paid) == 1, f"When {what}, the payment was made {len(paid)} times.")
    for replicas in ([dying, healthy], [dead, dying, healthy]):
        paid.clear()
        was_told = raises(ServerGone, deliver, replicas)
        expect(len(paid) == 1, "A replica died after it had paid, and you had the next one pay again.")
        expect(was_told, "Let `ServerGone` through: the caller has to know that the outcome is unknown.")
    expect(raises(WireError, deliver, [dead, dead]), "When no replica can be reached, raise `Unreachable`.")


def exercise_2(own_time: Callable[[Span, list[Span]], float]) -> None:
    def span(id: str, parent: str | None, start: float, end: float) -> Span:
        return Span("service", "work", id, parent, start, end)

    root = span("root", None, 10, 20)
    for others, right, what in [
        ([], 10, "With no children"),
        ([span("a", "root", 11, 14), span("b", "root", 15, 19)], 3, "With two children in turn"),
        ([span("a", "root", 11, 14), span("b", "a", 12, 13)], 7, "With a child and a grandchild"),
        ([span("b", "root", 13, 18), span("a", "root", 11, 16)], 3, "With two children that overlap"),
        ([span("a", "root", 11, 19), span("b", "root", 12, 13)], 2, "With one child during another"),
        ([span("a", "root", 18, 25)], 8, "With a child that outlives it"),
        ([span("a", "stranger", 11, 19)], 10, "Beside another span's child"),
    ]:
        given = own_time(root, [root, *others])
        times = " and ".join(f"{other.start} to {other.end}" for other in others) or "none"
        expect(
            math.isclose(given, right),
            f"{what} ({times}), a span from 10 to 20 has {right} to itself, not {given}.",
        )
