"""A turn's events as lines of text, the same in both clients."""

from wirebook.agent.events import Event, Injected, ToolCall, ToolResult, Usage
from wirebook.gateway.config import redact
from wirebook.wire.text import printable

BRIEF = 160  # characters of a call or a result, unless /verbose is on
NAMES_SHOWN = 12  # with injectAllTools there may be thousands


def safe(text: str) -> str:
    """Text from a model or a server, unable to act on the terminal or to show a known secret."""
    return printable(redact(text).replace("\r\n", "\n"))


def describe(event: Event, verbose: bool) -> str | None:
    """The line for anything but the reply's own text. None if it deserves no line."""
    match event:
        case Injected(tools=tools) if verbose:
            return safe(f"Tools: {', '.join(tools)}")
        case Injected(added=added) if added:
            more = f" and {len(added) - NAMES_SHOWN} more" if len(added) > NAMES_SHOWN else ""
            return safe(f"Tools added: {', '.join(added[:NAMES_SHOWN])}{more}")
        case ToolCall(name=name, arguments=arguments):
            return _shorten(f"→ {name} {arguments}", verbose)
        case ToolResult(text=text, is_error=is_error):
            return _shorten(f"{'✗' if is_error else '←'} {text or '(nothing)'}", verbose)
        case Usage() if verbose:
            return f"Request: {tokens(event)}"
    return None


def tokens(usage: Usage) -> str:
    about = "about " if usage.estimated else ""
    return f"{about}{usage.prompt:,} tokens in ({usage.cached:,} cached), {usage.completion:,} out"


def _shorten(text: str, verbose: bool) -> str:
    if verbose:
        return safe(text)
    line = " ".join(safe(text).split())
    return line if len(line) <= BRIEF else line[:BRIEF] + "…"
