"""The parts of the full-screen client. None reads a model's or a server's text as markup."""

import asyncio
from dataclasses import dataclass

from markdown_it import MarkdownIt
from textual import events
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.message import Message
from textual.widgets import Button, Markdown, Static, TextArea

from wirebook.chat.questions import Prompt
from wirebook.chat.wording import safe

REDRAW_EVERY = 0.08  # seconds. Smooth to the eye; a redraw for each word would fall behind a fast model


class Line(Static):
    """Anything in the conversation but the model's reply. `kind` is its CSS class."""

    def __init__(self, text: str, kind: str) -> None:
        super().__init__(safe(text), markup=False, classes=kind)


def _parser() -> MarkdownIt:
    """Textual drops what it takes for HTML, and with it the end of `List<String>`."""
    return MarkdownIt("gfm-like", {"html": False})


class Reply(Markdown):
    """The model's words, drawn as they arrive."""

    def __init__(self, text: str | None = None) -> None:
        super().__init__(text and safe(text), open_links=False, parser_factory=_parser)
        self._undrawn: list[str] = []

    def write(self, text: str) -> None:
        if not self._undrawn:
            self.set_timer(REDRAW_EVERY, self.draw)
        self._undrawn.append(text)

    async def draw(self) -> None:
        text, self._undrawn = "".join(self._undrawn), []
        if text and self.is_attached:
            await self.append(safe(text))


class Composer(TextArea):
    """Where the user types. Unlike an `Input`, it keeps every line of a paste."""

    @dataclass
    class Sent(Message):
        """Enter was pressed. It carries the text, since more keys may come before it is handled."""

        text: str

    def __init__(self) -> None:
        super().__init__(highlight_cursor_line=False)
        self._sent: list[str] = []
        self._steps_back = 0

    def keep_for_recall(self, text: str) -> None:
        self._sent.append(text)

    def on_key(self, event: events.Key) -> None:
        recalled = self._sent[-self._steps_back] if self._steps_back else ""
        if event.key == "enter":
            self.post_message(self.Sent(self.text.strip()))
            self.text, self._steps_back = "", 0
        elif event.key in ("ctrl+j", "shift+enter"):
            self.insert("\n")
        elif event.key in ("up", "down") and self.text == recalled:  # never in place of a draft
            step = 1 if event.key == "up" else -1
            self._steps_back = max(0, min(self._steps_back + step, len(self._sent)))
            self.text = self._sent[-self._steps_back] if self._steps_back else ""
            self.move_cursor(self.document.end)
        else:
            return
        event.prevent_default()
        event.stop()


class QuestionCard(VerticalGroup):
    """A question in the flow of the conversation. It is answered by a click, or by typing."""

    def __init__(self, prompt: Prompt, in_full: bool) -> None:
        super().__init__()
        self.prompt = prompt
        self.in_full = in_full  # whether a choice's first letter is too little
        self.answer: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def compose(self) -> ComposeResult:
        yield Static(self.prompt.text, markup=False)
        with HorizontalGroup():
            for choice in self.prompt.choices:
                yield Button(choice.title(), name=choice, compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.settle(event.button.name or "")

    def invitation(self) -> str:
        keys = [each if self.in_full else f"{each[0]} ({each})" for each in self.prompt.choices]
        return f"Type {' or '.join(keys) or 'your answer'}, then Enter"

    def takes(self, typed: str) -> bool:
        choice = self.prompt.choice(typed)
        return not self.prompt.choices or (choice == typed.lower() if self.in_full else choice is not None)

    def settle(self, typed: str) -> None:
        if not self.answer.done():
            self.answer.set_result(typed)

    def close(self, outcome: str) -> None:
        self.query(HorizontalGroup).remove()
        self.border_subtitle = outcome
        self.add_class("answered")
