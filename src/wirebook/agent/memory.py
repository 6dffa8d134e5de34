"""Recognise a conversation by what its client sends back.

A Chat Completions client has no session. Each request holds the whole conversation as the client
saw it, which is without the tool calls that we ran. So we remember what stood behind each reply,
and put it back when that reply comes round again.

1. A reply is known by its words and by the messages before it. Instructions may have changed, and
   the oldest messages may have been cut off, as clients do both.
2. What is recalled is a copy. Two conversations never share a working set.
3. Two conversations may read the same and hide different results. Such a reply carries a marker,
   which settles the matter if the client sends it back. If not, and both are still waiting for
   their next turn, we recall neither: the model can call a tool again, but cannot spot a wrong result.
"""

import json
import logging
import secrets
import time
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
RESUME_SECONDS = 120  # a client's automatic retries come well within this
MAX_UNFINISHED = 32  # more failures than this at once are an outage, not a hiccup


@dataclass
class Remembered:
    """One reply, and all that the client did not see of it."""

    id: str
    parent: str | None  # the id of the reply before it
    history: list[str]  # fingerprints of the conversation up to and with this reply, less its instructions
    instructions: str
    user: str
    hidden: list[Json]  # the messages that the reply stands for, itself among them
    working_set: WorkingSet
    tools: list[Json] | None
    continued: bool = False
    substance: str = field(init=False)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.substance = chat_format.substance(self.hidden)
        self.size = len(json.dumps([self.hidden, self.history, self.tools]))


@dataclass
class Recalled:
    """A request's conversation, made whole."""

    chat: Chat
    start: int  # where in `chat.messages` the new reply begins
    parent: str | None
    history: list[str]
    instructions: str
    user: str


class Memory:
    def __init__(self, max_replies: int = MAX_REPLIES) -> None:
        self._max_replies = max_replies
        self._replies: OrderedDict[str, Remembered] = OrderedDict()
        self._by_words: dict[str, list[Remembered]] = {}
        self._characters = 0
        self._unfinished: OrderedDict[str, tuple[float, Recalled]] = OrderedDict()

    def recall(self, request: Json) -> Recalled:
        expires, unfinished = self._unfinished.pop(_retry_key(request), (0.0, None))
        if unfinished and time.monotonic() < expires:
            return unfinished

        sent: list[Json] = request["messages"]
        spoken = [message for message in sent if not chat_format.is_instruction(message)]
        instructions = chat_format.digest([each for each in sent if chat_format.is_instruction(each)])
        history = [chat_format.fingerprint(message) for message in spoken]
        recalled = Recalled(Chat(), 0, None, history, instructions, str(request.get("user") or ""))

        known = self._identify(spoken, recalled)
        whole: list[Json] = []
        for message in sent:
            if id(message) in known:
                whole += known[id(message)].hidden
            else:
                whole.append({key: value for key, value in message.items() if key != MARKER})
        recalled.chat.messages, recalled.start = chat_format.in_call_order(whole), len(whole)
        if latest := next(iter(known.values()), None):
            recalled.parent = latest.id
            recalled.chat.working_set, recalled.chat.tools = latest.working_set.copy(), latest.tools
        return recalled

    def _identify(self, spoken: list[Json], recalled: Recalled) -> dict[int, Remembered]:
        """What we know of each reply, by its `id()`, newest first: a later one says which came before it."""
        known: dict[int, Remembered] = {}
        parent: str | None = None
        for place, message in reversed(list(enumerate(spoken))):
            if not chat_format.is_reply(message):
                continue
            named = [self._replies.get(str(marker)) for marker in (message.get(MARKER), parent)]
            reply = next(
                (each for each in named if each and each.history[-1] == recalled.history[place]), None
            )
            if reply := reply or self._by_history(recalled, place):
                known[id(message)], parent, reply.continued = reply, reply.parent, True
                self._replies.move_to_end(reply.id)
        return known

    def _by_history(self, recalled: Recalled, place: int) -> Remembered | None:
        alike = self._by_words.get(recalled.history[place], [])
        if not alike or place == 0:  # with nothing before it, "Done." could be anybody's
            return None
        history = recalled.history[: place + 1]
        found = [
            each for each in alike if each.user == recalled.user and each.history[-len(history) :] == history
        ]
        found = [each for each in found if len(each.history) == len(history)] or found
        found = [each for each in found if each.instructions == recalled.instructions] or found
        found = [each for each in found if not each.continued] or found
        if len({(each.substance, self._ancestry(each)) for each in found}) > 1:
            log.warning(
                "Two conversations read the same, so neither's tool results are recalled. Send `user`."
            )
            return None
        return found[-1] if found else None

    def _ancestry(self, reply: Remembered) -> tuple[str, ...]:
        """What was hidden in the turns before a reply."""
        substances: list[str] = []
        while parent := self._replies.get(reply.parent or ""):
            substances.append(parent.substance)
            reply = parent
        return tuple(substances)

    def remember(self, recalled: Recalled, shown: Json) -> Json:
        """Keep what lies behind the reply that the client is shown. Returns any fields to add to it."""
        chat, words = recalled.chat, chat_format.fingerprint(shown)
        reply = Remembered(
            id=secrets.token_urlsafe(12),
            parent=recalled.parent,
            history=[*recalled.history, words],
            instructions=recalled.instructions,
            user=recalled.user,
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
        if others := [each for each in self._by_words.pop(oldest.history[-1]) if each is not oldest]:
            self._by_words[oldest.history[-1]] = others

    def keep_unfinished(self, request: Json, recalled: Recalled) -> None:
        """Clients repeat a request that failed. If tools had run, the repeat must go on from there."""
        if len(recalled.chat.messages) > recalled.start:
            self._unfinished[_retry_key(request)] = (time.monotonic() + RESUME_SECONDS, recalled)
            if len(self._unfinished) > MAX_UNFINISHED:
                self._unfinished.popitem(last=False)


def _retry_key(request: Json) -> str:
    return chat_format.digest(request)
