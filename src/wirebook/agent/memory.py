"""Recognise a conversation by what its client sends back.

A Chat Completions client has no session. Each request holds the whole conversation as the client
saw it, which is without the tool calls that we ran. So we remember what stood behind each reply,
and put it back when that reply comes round again.

1. A reply that hides something carries a marker. If the client sends it back, it alone decides.
2. Otherwise a reply is known by its words and by the messages before it. Instructions may have
   changed, and the oldest messages may have been cut off, as clients do both.
3. That may fit several replies, which we call twins. We never pick one, but recall only what they all
   have in common: the model can call a tool again, but cannot spot a result that is somebody else's.
4. What is recalled is a copy. Two conversations never share a working set.
"""

import json
import logging
import secrets
from collections import OrderedDict
from dataclasses import dataclass, field

from wirebook.agent import chat_format
from wirebook.agent.events import Json
from wirebook.agent.loop import Chat
from wirebook.gateway.working_set import WorkingSet

log = logging.getLogger("wirebook.agent")

MARKER = "wirebook_turn"  # the field that we add to a reply, and remove before the provider sees it
MAX_REPLIES = 5_000  # with MAX_CHARACTERS: weeks of one person's chats. The least recently used go first
MAX_CHARACTERS = 64_000_000


@dataclass
class Recalled:
    """A request's conversation, made whole."""

    user: str
    instructions: str
    history: list[str]  # fingerprints of the client's messages, less its instructions
    parents: list[str] = field(default_factory=list)  # the id of its last reply, and of any twins
    chat: Chat = field(default_factory=Chat)
    start: int = 0  # where in `chat.messages` the new reply begins


@dataclass
class Remembered:
    """One reply, and all that the client did not see of it."""

    id: str
    user: str
    instructions: str
    history: list[str]  # up to and with this reply
    parents: list[str]
    hidden: list[Json]  # the messages that the reply stands for, itself among them
    working_set: WorkingSet
    tools: list[Json] | None
    substance: str = field(init=False)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.substance = chat_format.substance(self.hidden)
        self.size = len(json.dumps([self.hidden, self.history, self.parents, self.tools]))


class Memory:
    def __init__(self, max_replies: int = MAX_REPLIES) -> None:
        self._max_replies = max_replies
        self._replies: OrderedDict[str, Remembered] = OrderedDict()
        self._by_words: dict[str, list[Remembered]] = {}
        self._characters = 0

    def recall(self, request: Json) -> Recalled:
        sent: list[Json] = request["messages"]
        spoken = [message for message in sent if not chat_format.is_instruction(message)]
        recalled = Recalled(
            user=str(request.get("user") or ""),
            instructions=chat_format.digest([each for each in sent if chat_format.is_instruction(each)]),
            history=[chat_format.fingerprint(message) for message in spoken],
        )
        known = self._identify(spoken, recalled)
        whole = [each for message in sent for each in _behind(message, known.get(id(message), []))]
        recalled.chat.messages, recalled.start = chat_format.in_call_order(whole), len(whole)
        recalled.parents = [reply.id for reply in next(iter(known.values()), [])]
        if latest := next(filter(None, known.values()), None):
            recalled.chat.working_set, recalled.chat.tools = _common_tools(latest)
        return recalled

    def _identify(self, spoken: list[Json], recalled: Recalled) -> dict[int, list[Remembered]]:
        """What each reply may be, by its `id()`. Newest first, as a later one says which came before it."""
        known: dict[int, list[Remembered]] = {}
        twins: list[Remembered] = []
        placed: set[str] = set()  # in a conversation that repeats itself, one reply could fit twice
        for place, message in reversed(list(enumerate(spoken))):
            if not chat_format.is_reply(message):
                continue
            words = recalled.history[place]
            if marker := message.get(MARKER):
                twins = self._by_ids([str(marker)], words)
            elif twins and all(later.parents for later in twins):
                twins = self._by_ids([each for later in twins for each in later.parents], words)
            else:
                twins = self._by_history(recalled, place, placed)
            known[id(message)] = twins
            if len(twins) == 1:
                placed.add(twins[0].id)
            for reply in twins:
                self._replies.move_to_end(reply.id)
        return known

    def _by_ids(self, ids: list[str], words: str) -> list[Remembered]:
        """All of them or none: one that has been forgotten may be the very one."""
        found = [self._replies.get(each) for each in dict.fromkeys(ids)]
        fitting = [reply for reply in found if reply and reply.history[-1] == words]
        return fitting if len(fitting) == len(found) else []

    def _by_history(self, recalled: Recalled, place: int, placed: set[str]) -> list[Remembered]:
        alike = [each for each in self._by_words.get(recalled.history[place], []) if each.id not in placed]
        if not alike or place == 0:  # with nothing before it, "Done." could be anybody's
            return []
        history = recalled.history[: place + 1]
        found = [
            each for each in alike if each.user == recalled.user and each.history[-len(history) :] == history
        ]
        return [each for each in found if each.instructions == recalled.instructions] or found

    def remember(self, recalled: Recalled, shown: Json) -> Json:
        """Keep what lies behind the reply that the client is shown. Returns any fields to add to it."""
        chat, words = recalled.chat, chat_format.fingerprint(shown)
        reply = Remembered(
            id=secrets.token_urlsafe(12),
            user=recalled.user,
            instructions=recalled.instructions,
            history=[*recalled.history, words],
            parents=recalled.parents,
            hidden=chat.messages[recalled.start :],
            working_set=chat.working_set,
            tools=chat.tools,
        )
        self._replies[reply.id] = reply
        self._by_words.setdefault(words, []).append(reply)
        self._characters += reply.size
        while len(self._replies) > self._max_replies or self._characters > MAX_CHARACTERS:
            self._forget_oldest()
        return {MARKER: reply.id} if len(reply.hidden) > 1 else {}

    def _forget_oldest(self) -> None:
        _, oldest = self._replies.popitem(last=False)
        self._characters -= oldest.size
        # Its twins are known only by their markers from now on, or its conversation would get theirs.
        words, twin = oldest.history[-1], (oldest.user, oldest.history)
        if others := [each for each in self._by_words.pop(words, []) if (each.user, each.history) != twin]:
            self._by_words[words] = others


def _behind(message: Json, twins: list[Remembered]) -> list[Json]:
    """The messages that one of the client's stands for."""
    if len({reply.substance for reply in twins}) == 1:
        return twins[-1].hidden
    if twins:
        log.warning("Two conversations read the same, so neither's tool results are recalled. Send `user`.")
    return [{key: value for key, value in message.items() if key != MARKER}]


def _common_tools(twins: list[Remembered]) -> tuple[WorkingSet, list[Json] | None]:
    """The working set, and the list that was last sent, less any tool that some twin lacks."""
    newest = twins[-1]
    alone = {name for name in newest.working_set.names() for each in twins if name not in each.working_set}
    working_set = WorkingSet(row for row in newest.working_set.rows() if row[0] not in alone)
    return working_set, newest.tools and [
        tool for tool in newest.tools if chat_format.name_of(tool) not in alone
    ]
