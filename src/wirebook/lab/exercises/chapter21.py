"""Review tokens."""

from collections.abc import Callable
from contextlib import suppress

from wirebook.lab.exercises import expect, raises

Versions = dict[str, str]


def exercise_1(issue: Callable[[str], str], redeem: Callable[[str, str], bool]) -> None:
    first, second = issue("add a.py"), issue("add a.py")
    expect(not redeem(first, "remove a.py"), "A token was accepted for another plan.")
    expect(redeem(first, "add a.py"), "A good token was refused. Did the wrong attempt use it up?")
    expect(not redeem(first, "add a.py"), "The same token was accepted twice.")
    expect(
        redeem(second, "add a.py"), "Planning the same thing again must give a token that works: add a nonce."
    )
    for place, letter in enumerate(first):
        altered = first[:place] + ("1" if letter == "0" else "0") + first[place + 1 :]
        with suppress(ValueError):  # a token too mangled to take apart has been refused too
            accepted = redeem(altered, "add a.py")
            expect(not accepted, "A spent token works with one character changed. Sign the nonce.")


def exercise_2(merge: Callable[[Versions, Versions, Versions], Versions]) -> None:
    one, two = {"a": ">=1"}, {"a": ">=2"}
    cases: list[tuple[Versions, Versions, Versions, Versions, str]] = [
        (one, one, two, two, "Only the template changed `a`, so take its version."),
        (one, two, one, two, "Only the user changed `a`, so keep their version."),
        (one, two, two, two, "Both made the same change, which is no conflict."),
        ({}, one, {"b": ">=1"}, {**one, "b": ">=1"}, "Each side added a package: keep both."),
        (one, {}, one, {}, "The user removed `a`, and it came back."),
        (one, one, {}, {}, "The template dropped `a`, which the user had not touched."),
    ]
    for base, yours, new, merged, advice in cases:
        expect(merge(dict(base), dict(yours), dict(new)) == merged, advice)
    expect(
        raises(ValueError, merge, one, {"a": "==1.5"}, two), "Both changed `a` differently: raise ValueError."
    )
    expect(raises(ValueError, merge, one, {}, two), "One side removed `a`, and one changed it: a conflict.")
