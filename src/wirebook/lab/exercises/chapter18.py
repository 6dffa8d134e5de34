"""Retention and the prompt cache."""

from collections.abc import Callable
from typing import Any

from wirebook.lab.exercises import expect


def exercise_1(make_set: Callable[[int], Any]) -> None:
    def after(*names: str, tick: float = 0) -> list[str]:
        tools = make_set(3)
        for place, name in enumerate(names):
            tools.add(name, 100 + place * tick)
        return list(tools.names())

    for order in ("dcba", "abcd", "bdac"):
        kept = after(*order)
        expect(set(kept) == set(order[1:]), f"Given {', '.join(order)} in one instant, you kept {kept}.")
    expect(after(*"abcd", tick=-5) == list("bcd"), "The clock was put back, and the wrong tool left.")
    expect("a" in after(*"abcad"), "`a` was used again, and so was not the oldest, yet it left.")
    expect(after(*"cabc") == list("cab"), "Using a tool again moved it in the list, which costs the cache.")


def exercise_2(should_change: Callable[[int, int], bool]) -> None:
    # A change reads everything fresh. A search reads the old prompt from the cache twice, and the
    # tools and the search's own messages fresh once.
    for prompt, search in [(50, 100), (2_000, 100), (120, 100), (130, 100), (600, 500), (650, 500)]:
        by_change, by_search = prompt, 0.2 * prompt + search
        cheaper = "changing the list" if by_change < by_search else "a search"
        expect(
            bool(should_change(prompt, search)) == (by_change < by_search),
            f"With a prompt of {prompt} tokens and a search of {search}, {cheaper} is cheaper.",
        )
