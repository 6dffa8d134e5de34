from hypothesis import given
from hypothesis import strategies as st

from tests.agent.mocks import call
from wirebook.agent.chat_format import assistant_message as assistant
from wirebook.agent.chat_format import problem_with, result_message
from wirebook.agent.chat_format import user_message as user
from wirebook.agent.memory import MARKER, Memory

OPENING = [user("Open a ticket")]
NEXT = [*OPENING, assistant("Done."), user("Which number?")]


def play(memory, messages, secret, words="Done.", **fields):
    """A turn whose hidden call returns `secret`. Returns the reply as its client has it."""
    recalled = memory.recall({"messages": messages} | fields)
    asking = {"role": "assistant", "tool_calls": [call("tool")]}
    recalled.chat.messages += [asking, result_message("call_1", secret), assistant(words)]
    recalled.chat.working_set.add([secret], asked=True)
    return assistant(words) | memory.remember(recalled, assistant(words))


def known(memory, messages, **fields):
    chat = memory.recall({"messages": messages} | fields).chat
    assert not any(MARKER in message for message in chat.messages)
    results = [message["content"] for message in chat.messages if message["role"] == "tool"]
    assert set(results) <= set(chat.working_set.names())
    return results


def test_hidden_results_come_back_however_the_client_echoes_the_reply():
    memory = Memory()
    play(memory, OPENING, "41")
    for content in ("Done.", "Done.\n", [{"type": "text", "text": "Done."}]):
        echo = {"role": "assistant", "content": content, "refusal": None, "tool_calls": None}
        assert known(memory, [*OPENING, echo, user("Which?")]) == ["41"]


def test_changed_instructions_and_a_shortened_history_are_still_recognised():
    memory = Memory()
    play(memory, [{"role": "system", "content": "It is noon."}, *OPENING], "41")
    play(memory, [{"role": "system", "content": "It is one."}, *NEXT], "42", "Forty-two.")
    assert known(memory, [*NEXT, assistant("Forty-two."), user("And?")]) == ["41", "42"]
    assert known(memory, [NEXT[-1], assistant("Forty-two."), user("And?")]) == ["42"]


def test_another_history_or_an_edited_reply_recalls_nothing():
    memory = Memory()
    reply = play(memory, OPENING, "41")
    assert known(memory, [user("Something else"), *NEXT[1:]]) == []
    assert known(memory, [*OPENING, reply | {"content": "Edited."}, user("Which?")]) == []
    assert known(memory, NEXT[1:]) == []
    assert known(memory, NEXT, user="somebody else") == []


def test_branches_do_not_share_a_working_set():
    memory = Memory()
    play(memory, OPENING, "41")
    play(memory, NEXT, "only in one branch")
    assert memory.recall({"messages": NEXT}).chat.working_set.names() == ["41"]
    assert memory.recall({"messages": OPENING}).chat.working_set.names() == []


def test_twins_are_told_apart_by_their_marker_and_otherwise_never_guessed():
    memory = Memory()
    first, second = play(memory, OPENING, "41"), play(memory, OPENING, "42")
    assert known(memory, NEXT) == []
    assert known(memory, [*OPENING, first, user("Which?")]) == ["41"]
    assert known(memory, [*OPENING, second, user("Which?")]) == ["42"]
    assert known(memory, NEXT) == []


def test_twins_are_told_apart_by_user_or_by_instructions():
    memory = Memory()
    for name in ("ann", "bob"):
        play(memory, OPENING, name, user=name)
        play(memory, [{"role": "system", "content": name}, *OPENING], name.upper())
    assert known(memory, NEXT, user="ann") == ["ann"]
    assert known(memory, [{"role": "system", "content": "ann"}, *NEXT]) == ["ANN"]


def test_a_twin_is_not_guessed_from_whose_turn_it_seems_to_be():
    memory = Memory()
    play(memory, OPENING, "41")
    play(memory, NEXT, "first's", "Forty-one.")
    play(memory, OPENING, "42")
    chat = memory.recall({"messages": NEXT}).chat  # the first regenerates, or the second goes on
    assert (chat.messages, chat.working_set.names()) == (NEXT, [])
    assert known(memory, [*NEXT, assistant("Forty-one."), user("And?")]) == ["41", "first's"]


def test_a_shortened_history_is_not_taken_for_a_short_one():
    memory = Memory()
    play(memory, [user("Hello"), assistant("Hi."), *OPENING], "41")
    play(memory, OPENING, "42")
    assert known(memory, NEXT) == []


def test_a_reply_is_not_recalled_in_the_place_of_an_earlier_one_like_it():
    memory, from_before_a_restart = Memory(), [*OPENING, assistant("Done.")]
    play(memory, [*from_before_a_restart, *OPENING], "42")
    assert known(memory, [*from_before_a_restart, *NEXT]) == ["42"]


def test_twins_that_hide_the_same_lose_nothing():
    memory = Memory()
    for _ in range(2):
        play(memory, OPENING, "41")
        assert known(memory, NEXT) == ["41"]


def test_a_forgotten_reply_is_not_taken_for_its_twin():
    memory = Memory(max_replies=1)
    first, second = play(memory, OPENING, "41"), play(memory, OPENING, "42")
    assert known(memory, NEXT) == []
    assert known(memory, [*OPENING, second, user("Which?")]) == ["42"]
    restarted = Memory()
    play(restarted, OPENING, "43")
    assert known(restarted, [*OPENING, first, user("Which?")]) == []


@given(st.lists(st.tuples(st.integers(0, 20), st.booleans()), max_size=12))
def test_no_order_of_turns_and_regenerations_gives_a_conversation_anothers_results(moves):
    memory, conversations = Memory(), [([], [])]
    for number, (which, sends_marker) in enumerate(moves):
        before, own = conversations[which % len(conversations)]
        messages = [*before, *OPENING]
        assert set(memory.recall({"messages": messages}).chat.working_set.names()) <= set(own)
        whole = memory.recall({"messages": messages}).chat.messages
        assert {each["content"] for each in whole if each["role"] == "tool"} <= set(own)
        reply = play(memory, messages, str(number))
        conversations.append(
            ([*messages, reply if sends_marker else assistant("Done.")], [*own, str(number)])
        )


def test_the_least_recently_used_reply_is_forgotten():
    memory = Memory(max_replies=2)
    play(memory, OPENING, "41")
    play(memory, [user("Second")], "42")
    known(memory, NEXT)
    play(memory, [user("Third")], "43")
    assert known(memory, NEXT) == ["41"]
    assert known(memory, [user("Second"), *NEXT[1:]]) == []


KEYS = st.sampled_from(["role", "content", "tool_calls", "id", "type", "function", "name", "text", MARKER])
ANYTHING = st.recursive(
    st.sampled_from([None, 1, "", "user", "assistant", "tool", "function"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
MESSAGE = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "tool", "system"])},
    optional=dict.fromkeys(["content", "tool_calls", "tool_call_id", MARKER], ANYTHING),
)


@given(st.lists(MESSAGE, max_size=2))
def test_a_request_that_is_not_refused_can_be_read(messages):
    request = {"messages": messages}
    if problem_with(request) is None:
        assert len(Memory().recall(request).chat.messages) == len(messages)
