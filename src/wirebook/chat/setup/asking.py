"""Questions on a terminal, or from a pipe."""

import getpass
import sys
from collections.abc import Sequence

from rich.console import Console

from wirebook.chat.keyboard import drop_keys_typed_ahead
from wirebook.chat.wording import inert, setting
from wirebook.errors import WirebookError

LISTED = 20  # options at once; some providers have hundreds of models


def say(text: str = "", style: str | None = None) -> None:
    Console(markup=False, highlight=False, emoji=False, soft_wrap=True).print(inert(text), style=style)


def heading(text: str) -> None:
    say(f"\n{text}", "bold cyan")


def ask(question: str, default: str = "", *, secret: bool = False) -> str:
    prompt = inert(f"{question} [{setting(default)}]: " if default else f"{question}: ")
    drop_keys_typed_ahead()
    try:
        typed = getpass.getpass(prompt) if secret and sys.stdin.isatty() else input(prompt)
    except EOFError:
        raise WirebookError("The input ended before setup did, so nothing was saved.") from None
    return typed.strip() or default


def confirm(question: str) -> bool:
    while (typed := ask(f"{question} (yes or no)", "yes").lower()) not in ("y", "yes", "n", "no"):
        say("Type yes or no.", "yellow")
    return typed.startswith("y")


def choose(question: str, options: Sequence[str], default: str | None = None) -> str:
    """One of the options, by its number or its name. Other text narrows the list."""
    shown = list(options)
    fallback = default if default in options else options[0] if len(options) == 1 else ""
    while True:
        for number, option in enumerate(shown[:LISTED], start=1):
            say(f"  {number:>2}  {option}")
        if len(shown) > LISTED:
            say(f"      and {len(shown) - LISTED} more: type part of a name to find it")
        typed = ask(question, fallback or "")
        numbered = {str(number): option for number, option in enumerate(shown[:LISTED], start=1)}
        if typed in options or typed in numbered:
            return numbered.get(typed, typed)
        matches = [option for option in options if typed.lower() in option.lower()]
        if len(matches) == 1:
            say(f"  {matches[0]}")
            return matches[0]
        if not matches:
            say(f"Nothing matches {typed}.", "yellow")
        shown = matches or list(options)
