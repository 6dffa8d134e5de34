"""Write your own server."""

from pathlib import Path

from wirebook.audit import Call
from wirebook.lab.auditing import audit
from wirebook.lab.exercises import expect
from wirebook.lab.launch import start


def _passes_audit(server: Path, *calls: Call) -> None:
    report = audit(server, calls=calls)
    for outcome in report.having("failed"):
        expect(False, f"The audit fails `{outcome.requirement.id}`: {outcome.findings[0].detail}.")
    expect(not report.gaps, f"The audit could not finish: {' '.join(report.gaps)}")


def exercise_1(path: Path) -> None:
    with start(path) as server:
        tools = {tool["name"]: tool for tool in server.request("tools/list").result["tools"]}
        expect("divide" in tools, "The server lists no tool called `divide`.")
        expect("outputSchema" in tools["divide"], "`divide` has no `outputSchema`.")
        for a, b in ((7, 2), (0, 5), (-1.5, 0.5)):
            got = server.call("divide", a=a, b=b).result.get("structuredContent")
            expect(got == {"quotient": a / b}, f"Dividing {a} by {b} gave the structuredContent {got}.")
        for what, arguments in (("a division by zero", {"a": 1, "b": 0}), ("a missing `b`", {"a": 1})):
            asked = server.call("divide", arguments)
            told = not asked.error and asked.result.get("isError")
            expect(told, f"A model can mend {what}, so answer it with a result marked `isError`.")
    _passes_audit(path, Call("divide", {"a": 7, "b": 2}), Call("divide", {"a": "7", "b": 2}))


def exercise_2(path: Path) -> None:
    with start(path) as server:
        listed = server.request("resources/list")
        expect(not listed.error, "`resources/list` gets an error.")
        uris = [resource.get("uri") for resource in listed.result.get("resources", [])]
        expect("note://motto" in uris, "`note://motto` is not in the list.")
        read = server.request("resources/read", {"uri": "note://motto"})
        texts = [] if read.error else [item.get("text") for item in read.result.get("contents", [])]
        expect(texts == ["Claim equals wire."], "Reading it does not give the motto as text.")
    _passes_audit(path)
