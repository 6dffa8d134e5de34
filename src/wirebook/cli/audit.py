"""`wirebook audit`: check any MCP server against the specification."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

EPILOG = """\
examples:
  wirebook audit -- python server.py
  wirebook audit https://example.com/mcp --header "Authorization: Bearer $TOKEN"
  wirebook audit --call 'add={"a": 1, "b": 2}' -- node server.js

exit status:
  0  no MUST is broken (with --strict, no SHOULD either)
  1  one is
  2  the server could not be audited, or not to the end"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "wirebook audit [options] (URL | -- COMMAND...)"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = EPILOG
    add = parser.add_argument
    add(
        "server",
        nargs="*",
        metavar="URL | -- COMMAND",
        help="an MCP endpoint, or the command that starts a server",
    )
    add("--json", action="store_true", help="print the report as JSON")
    add("--junit", type=Path, metavar="FILE", help="also write the report as JUnit XML")
    add("--strict", action="store_true", help="fail on a SHOULD too")
    add("-v", "--verbose", action="store_true", help="show every check, and longer exchanges")
    add(
        "-H",
        "--header",
        action="append",
        default=[],
        type=_header,
        metavar="'NAME: VALUE'",
        help="send this HTTP header; may be repeated",
    )
    add(
        "--call",
        action="append",
        default=[],
        type=_call,
        metavar="TOOL[=JSON]",
        help="let the audit run this tool with these arguments, more than once; may be repeated",
    )
    add(
        "--answer",
        type=_object,
        metavar="JSON",
        help="fill in a named tool's form with this (default: decline)",
    )
    add(
        "--foreign-token",
        metavar="TOKEN",
        help="a valid token for another server, which this one must refuse",
    )
    add("--era", choices=["modern", "legacy"], help="audit one era only (default: all that it speaks)")
    add("--only", action="append", default=[], metavar="ID", help="run this check only; may be repeated")
    add("--skip", action="append", default=[], metavar="ID", help="leave this check out; may be repeated")
    add(
        "--timeout",
        type=float,
        default=10.0,
        metavar="SECONDS",
        help="how long to wait for an answer, and half as long as for a start (default %(default)g)",
    )
    add("--list", action="store_true", help="print the table of requirements, and audit nothing")


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon or not name.strip():  # the text may be a secret, so the message does not repeat it
        raise argparse.ArgumentTypeError("write it as 'Name: value'")
    return name.strip(), value.strip()


def _object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f'not JSON ({error}); write an object, such as {{"a": 1}}') from None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError('write a JSON object, such as {"a": 1}')
    return value


def _call(text: str) -> tuple[str, dict[str, Any]]:
    name, _, arguments = text.partition("=")
    return name, _object(arguments or "{}")


def run(args: argparse.Namespace) -> int:
    from wirebook.audit import Call, CannotAudit, audit, formats

    if args.list:
        return _print_requirements(args.json)
    try:
        _save(args.junit, formats.error_as_junit("the audit was interrupted"))  # in case we are killed
        if not args.server:
            raise CannotAudit("name a server: `wirebook audit URL`, or `wirebook audit -- COMMAND...`")
        report = audit(
            _server(args.server),
            calls=[Call(name, arguments, args.answer) for name, arguments in args.call],
            headers=dict(args.header),
            foreign_token=args.foreign_token,
            era=args.era,
            only=args.only,
            skip=args.skip,
            timeout=args.timeout,
        )
        _save(args.junit, formats.as_junit(report, strict=args.strict))
    except CannotAudit as error:
        if args.json:
            print(
                json.dumps({"format": formats.JSON_FORMAT, "exitCode": error.exit_code, "error": str(error)})
            )
        _save(args.junit, formats.error_as_junit(str(error)))
        raise
    if args.json:
        print(formats.as_json(report, strict=args.strict))
    else:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(formats.as_text(report, verbose=args.verbose, colour=colour))
    return report.exit_code(strict=args.strict)


def _server(words: list[str]) -> str | list[str]:
    from wirebook.audit import CannotAudit

    if "://" not in words[0]:
        return words
    if len(words) > 1:
        raise CannotAudit("give one URL, or a command after `--`, and not both")
    return words[0]


def _save(path: Path | None, xml: str) -> None:
    from wirebook.audit import CannotAudit

    if path is None:
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(xml, encoding="utf-8")
    except OSError as error:  # exit status 1 would blame the server
        raise CannotAudit(f"cannot write {path}: {error.strerror}; give --junit another path") from None


def _print_requirements(as_json: bool) -> int:
    from wirebook.audit import formats, requirements

    rows = [formats.requirement_as_json(each) for each in requirements()]
    if as_json:
        print(json.dumps(rows, indent=2))
        return 0
    for row in rows:
        print(f"{row['id']:<27} {row['level']:<6}  {row['era']:<6}  {row['transport']:<5}  {row['rule']}")
    return 0
