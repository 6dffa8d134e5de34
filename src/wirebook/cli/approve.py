"""`wirebook approve`: decide the calls and the changed tools that wait for a person.

It works on the store, so it needs no gateway to be running, and reaches every gateway that shares it.
"""

import argparse
import asyncio
import os
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from wirebook.errors import WirebookError

if TYPE_CHECKING:
    from wirebook.gateway.approvals import Approvals, Decision, Waiting
    from wirebook.gateway.quarantine import Change, Quarantine

ANSWERS: dict[str, "Decision"] = {"y": "once", "a": "always", "n": "deny"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no ID it goes through everything that waits, or only lists it when piped."
    parser.add_argument("id", metavar="ID", nargs="?", help="the call to allow once, or the change to accept")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--always", action="store_true", help="allow this call's tool from now on")
    choice.add_argument("--deny", action="store_true", help="turn this call down")
    choice.add_argument("--list", action="store_true", help="show what waits, and decide nothing")
    choice.add_argument("--forget", metavar="TOOL", help='take back "always" for a tool')
    parser.add_argument("--config", type=Path, help="the gateway's configuration, if it sets stateStore")


def run(args: argparse.Namespace) -> int:
    if (args.always or args.deny) and not args.id:
        raise WirebookError("Give the ID of the call to decide. `wirebook approve --list` shows them.")
    from wirebook.gateway.config.loading import ANCESTORS_VARIABLE

    if ANCESTORS_VARIABLE in os.environ:  # a model with a shell tool may well try what the refusal suggests
        raise WirebookError(
            "This was started by a gateway's tool. A person must run it in their own terminal."
        )
    asyncio.run(_run(args))
    return 0


async def _run(args: argparse.Namespace) -> None:
    from wirebook.gateway.approvals import Approvals
    from wirebook.gateway.config import load_config
    from wirebook.gateway.quarantine import Quarantine
    from wirebook.gateway.state import store_for

    store = store_for(load_config(args.config))
    desk = Desk(Approvals(store), Quarantine(store))
    try:
        if args.forget:
            await desk.approvals.forget(args.forget)
            print(f"{args.forget} will ask again.")
        else:
            decision: Decision = "always" if args.always else "deny" if args.deny else "once"
            at_a_terminal = sys.stdin.isatty() and sys.stdout.isatty()
            # An id usually comes by way of the model, so a person is shown what it means before agreeing.
            asks = at_a_terminal and not (args.list or args.deny)
            await desk.work_through(args.id, None if args.list or not args.id else decision, asks)
    finally:
        await store.aclose()


class Desk:
    def __init__(self, approvals: "Approvals", quarantine: "Quarantine") -> None:
        self.approvals = approvals
        self.quarantine = quarantine

    async def work_through(self, id: str | None, decision: "Decision | None", asks: bool) -> None:
        calls = [call for call in await self.approvals.waiting() if id in (None, call.id)]
        changes = [change for change in await self.quarantine.changes() if id in (None, change.id)]
        if id and not (calls or changes):
            raise WirebookError(
                f"Nothing with the id {id!r} is waiting. `wirebook approve --list` shows what is."
            )
        for call in calls:
            await self._decide_call(call, decision, asks)
        for change in changes:
            await self._decide_change(change, decision, asks)
        if not (calls or changes):
            print("Nothing is waiting.")
        elif not (asks or decision):
            print("Decide with `wirebook approve ID`. For a call, you can add --always or --deny.")
        if not id and (remembered := await self.approvals.remembered()):
            print("Always allowed:", ", ".join(sorted({record["tool"] for record in remembered})))

    async def _decide_call(self, call: "Waiting", decision: "Decision | None", asks: bool) -> None:
        from wirebook.gateway.display import readable, visible

        by = "" if call.caller == "local" else f", from {visible(call.caller)}"
        _show(f"{call.id}  call to {call.tool}{by}", readable(call.arguments))
        if asks and decision == "always":
            decision = "always" if _answer(f"Always allow {call.tool}? [y/N]") == "y" else None
        elif asks:
            always = ", [a]lways" if call.may_remember else ""
            decision = ANSWERS.get(_answer(f"Allow it? [y]es, once{always}, [n]o, Enter to skip:"))
        if decision is not None:
            await self.approvals.decide(call.id, decision)
            said = {"once": "Allowed once. The model can now repeat the call.", "always": "Always allowed."}
            print(said.get(decision, "Denied."))

    async def _decide_change(self, change: "Change", decision: "Decision | None", asks: bool) -> None:
        _show(f"{change.id}  change to {change.name}", change.diff)
        if asks:
            decision = "once" if _answer("Trust the new definition? [y/N]") == "y" else "deny"
        if decision == "deny":
            print("It stays in quarantine.")
        elif decision is not None:
            await self.quarantine.accept(change.id)
            print("Accepted. The tool can be used again.")


def _show(heading: str, body: str) -> None:
    print(heading, textwrap.indent(body, "    "), sep="\n")


def _answer(question: str) -> str:
    try:
        return input(f"{question} ").strip().lower()[:1]
    except EOFError:
        return ""
