from hypothesis import given
from hypothesis import strategies as st

from wirebook.gateway.working_set import CAPACITY, WorkingSet


def full(asked=True):
    working_set = WorkingSet()
    for number in reversed(range(CAPACITY)):  # so that the oldest is last by name
        working_set.add([f"t{number:02}"], asked)
    return working_set


def test_the_oldest_leaves_whatever_its_name():
    assert full().add(["new"], asked=True) == ["t23"]


def test_a_guess_leaves_before_an_older_tool_that_was_asked_for():
    working_set = full()
    working_set.keep(CAPACITY - 1)
    working_set.add(["guess"], asked=False)
    assert working_set.add(["new"], asked=True) == ["guess"]


def test_guessing_at_a_tool_does_not_demote_it():
    working_set = WorkingSet()
    working_set.add(["asked"], asked=True)
    working_set.add(["guess", "asked"], asked=False)
    assert working_set.keep(1) == ["guess"]


def test_the_best_match_outlasts_its_runners_up():
    working_set = WorkingSet()
    working_set.add(["best", "second", "third"], asked=True)
    assert working_set.keep(1) == ["third", "second"]


def test_use_renews_a_tool_and_keeps_the_order():
    working_set = full(asked=False)
    order = working_set.names()
    assert working_set.touch("t23") and not working_set.touch("t23") and not working_set.touch("absent")
    assert working_set.names() == order
    assert working_set.add(["new"], asked=False) == ["t22"]


@given(
    st.lists(st.tuples(st.lists(st.integers(0, 60).map(str), max_size=CAPACITY, unique=True), st.booleans()))
)
def test_a_stored_set_behaves_like_one_in_memory(searches):
    kept, stored = WorkingSet(), WorkingSet()
    for names, asked in searches:
        stored = WorkingSet(stored.rows())
        assert kept.add(names, asked) == stored.add(names, asked)
        assert len(kept) <= CAPACITY
        assert not asked or all(name in kept for name in names)
