"""Which of the gateway's tools go into a request: a guess from the prompt, changed as seldom as may be.

Tools come first in a prompt, and a provider's cache matches an exact prefix. So one changed tool
means paying in full for the whole conversation again. Hence the rules:

1. Inject only the matches that are close to the best: one when the ranking is sure, more when not.
2. Change the list only when the best match is missing. A runner-up is not worth the cache.
3. When it changes, new tools go at the end, and up to 8 earlier ones stay, by the working set's rules.
"""

from wirebook.agent import chat_format
from wirebook.agent.events import Json
from wirebook.agent.presets import Preset
from wirebook.gateway.conversation import Conversation

CARRIED_OVER = 8


async def inject(talk: Conversation, prompt: str, is_first_turn: bool) -> bool:
    """Add the prompt's matches to the working set, if they are needed. True if they were."""
    gateway, working_set = talk.gateway, talk.working_set
    if gateway.config.inject_all_tools or not gateway.config.semantic_prompt_injection or not prompt.strip():
        return False
    shortlist = await gateway.search(prompt, limit=None, caller=talk.caller)
    missing = [tool for tool in shortlist if tool.name not in working_set and not gateway.is_pinned(tool)]
    # On the first turn there is no cache to lose.
    if not missing or not (is_first_turn or missing[0] is shortlist[0]):
        return False
    working_set.keep(CARRIED_OVER)
    working_set.add([tool.name for tool in shortlist if not gateway.is_pinned(tool)], asked=False)
    gateway.events.emit("inject", tools=[tool.name for tool in missing])
    return True


async def tools_for_turn(
    talk: Conversation, prompt: str, before: list[Json] | None, preset: Preset
) -> list[Json]:
    """The gateway's tools for a new turn, given those of the turn before."""
    changed = await inject(talk, prompt, is_first_turn=before is None)
    offered = talk.offered()  # the meta-tools, the pins, and the working set in order of arrival
    if before is not None and not changed:
        # A tool that the model found for itself is in the working set, and described in the messages.
        # It can be called as it is, so it waits to be listed until the list changes anyway.
        waiting = set(talk.working_set.names()) - {chat_format.name_of(tool) for tool in before}
        offered = [tool for tool in offered if tool["name"] not in waiting]
    return [
        chat_format.tool_definition(tool["name"], tool["description"], preset.fit_schema(tool["inputSchema"]))
        for tool in offered
    ]
