"""When upstreams fail."""

from collections.abc import Callable

from wirebook.lab.exercises import expect
from wirebook.wire.transcript import Json


def exercise_1(pay: Callable[[list[Json], str, str, int], object]) -> None:
    ledger: list[Json] = []
    first = pay(ledger, "k1", "Ada", 40)
    expect(len(ledger) == 1 and first == "Paid 40 to Ada.", "A first payment must be made, and confirmed.")
    again = pay(ledger, "k1", "Ada", 40)
    expect(len(ledger) == 1, "The same key came twice, and Ada was paid twice.")
    expect(again == first, "The caller never saw the first answer. Give the repeat the same one.")
    pay(ledger, "k2", "Ada", 40)
    expect(len(ledger) == 2, "A new key is a new payment, even of the same sum to the same person.")

    from_before_a_crash = [{"key": "k3", "to": "Bob", "amount": 5}]
    pay(from_before_a_crash, "k3", "Bob", 5)
    expect(len(from_before_a_crash) == 1, "After a crash only the ledger is left. Look for the key there.")
    try:
        pay(ledger, "k1", "Ada", 400)
    except ValueError:
        expect(len(ledger) == 2, "A payment that is refused must not reach the ledger.")
    else:
        expect(False, "An old key came with another amount. That is a mistake: raise ValueError.")


def exercise_2(gives_up_at: Callable[[list[float], float, float], float]) -> None:
    cases: list[tuple[list[float], float, float, float, str]] = [
        ([], 2, 60, 2, "With no progress, the limit is all the time there is."),
        ([1, 2.5, 4], 2, 60, 6, "Each report starts the limit afresh."),
        ([1, 9], 2, 60, 3, "The report at 9 came too late: the call had been given up."),
        ([3, 6, 9], 5, 60, 14, "Each report starts the limit afresh."),
        (list(range(1, 100)), 2, 10, 10, "A server that reports for ever must still meet the ceiling."),
        ([], 30, 10, 10, "The ceiling holds even when the limit is longer."),
    ]
    for reports, limit, ceiling, expected, hint in cases:
        answer = gives_up_at(reports, limit, ceiling)
        expect(answer == expected, f"With a limit of {limit} you gave up at {answer}, not {expected}. {hint}")
