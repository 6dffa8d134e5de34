"""The line client. Replies go to stdout and all else to stderr, so that it also works in a pipe.

The gateway runs on a thread of its own, and keeps its servers alive while this one waits for a line.
"""

import asyncio
import contextlib
import queue
import sys
from concurrent.futures import Future

from anyio.from_thread import BlockingPortal, start_blocking_portal

from wirebook.agent.events import Event, Text
from wirebook.chat import questions, wording
from wirebook.chat.commands import is_command, run_command
from wirebook.chat.questions import Prompt
from wirebook.chat.session import History, Session, warnings_to
from wirebook.chat.setup import run_wizard
from wirebook.errors import WirebookError
from wirebook.gateway.config import Config
from wirebook.gateway.types import Json, Question

Asked = tuple[Prompt, Future[str]]


def run_plain(config: Config) -> int:
    """Chat until the input ends. In a pipe, the first failure ends it too."""
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  (importing it gives `input` line editing and history)
    with (
        warnings_to(note),
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Session.open(config, History())) as session,
    ):
        return PlainClient(portal, session).run()


def note(text: str) -> None:
    print(wording.safe(text), file=sys.stderr, flush=True)


class PlainClient:
    def __init__(self, portal: BlockingPortal, session: Session) -> None:
        self.portal = portal
        self.session = session
        self.has_person = sys.stdin.isatty()
        self.mid_line = False

    def run(self) -> int:
        if self.has_person:
            note(f"Talking to {self.session.model}. /help lists the commands, and Ctrl-C interrupts a reply.")
        while True:
            try:
                line = self._read("> ").strip()
                if is_command(line):
                    if not self._command(line):
                        return 0
                elif line:
                    self._turn(line)
            except EOFError:
                return 0
            except KeyboardInterrupt:
                if not self.has_person:
                    raise
                note("\nInterrupted. /exit or Ctrl-D leaves.")
            except (WirebookError, PermissionError) as error:
                note(f"wirebook: {error}")
                if not self.has_person:
                    return 1  # the lines that follow may depend on this one

    def _read(self, prompt: str) -> str:
        if self.has_person and sys.stdout.isatty():
            return input(prompt)
        print(prompt if self.has_person else "", end="", file=sys.stderr, flush=True)
        return input().removeprefix("\ufeff")

    def _command(self, line: str) -> bool:
        """Returns whether to go on."""
        outcome = self.portal.call(run_command, self.session, line)
        if outcome.text:
            print(wording.safe(outcome.text), flush=True)
        if outcome.then == "setup":
            run_wizard(self.session.gateway.config.path)
            self.portal.call(self.session.reload)
        return outcome.then != "exit"

    def _turn(self, prompt: str) -> None:
        inbox: queue.SimpleQueue[Event | Asked | None] = queue.SimpleQueue()

        async def listen(event: Event) -> None:
            inbox.put(event)

        async def read(prompt: Prompt) -> str:
            typed: Future[str] = Future()
            inbox.put((prompt, typed))
            return await asyncio.wrap_future(typed)

        async def ask(question: Question) -> Json:
            return await questions.answer(question, read)

        # A line from a pipe is never taken for a person's approval.
        turn = self.portal.start_task_soon(
            self.session.turn, prompt, listen, ask if self.has_person else None
        )
        turn.add_done_callback(lambda _: inbox.put(None))
        try:
            for item in iter(inbox.get, None):
                self._show(item)
            turn.result()
        finally:
            turn.cancel()
            self._end_line()
        if self.has_person:
            note(f"[{wording.tokens(self.session.history.usage)}]")

    def _show(self, item: Event | Asked) -> None:
        if isinstance(item, Text):
            print(wording.safe(item.text), end="", flush=True)
            self.mid_line = not item.text.endswith("\n") if item.text else self.mid_line
        elif isinstance(item, tuple):
            prompt, typed = item
            note(prompt.text)
            line = self._read(" / ".join(prompt.choices) + "? ")
            if not typed.cancelled():  # the question may have run out of time meanwhile
                typed.set_result(line)
        else:
            self._end_line()
            if described := wording.describe(item, self.session.history.verbose):
                note(described)

    def _end_line(self) -> None:
        if self.mid_line:
            print(flush=True)
        self.mid_line = False
