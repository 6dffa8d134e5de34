"""Claim equals wire: what a server declares, set against what it serves."""

from wirebook.audit.checks.envelope import is_meta_key
from wirebook.audit.checks.framing import messages
from wirebook.audit.checks.versions import opening
from wirebook.audit.listing import CORE_LISTS, KINDS
from wirebook.audit.names import METHOD_NOT_FOUND, NO_SUCH_URI
from wirebook.audit.probe import Probe
from wirebook.audit.rules import Fault, Faults, Stage, must, need, some
from wirebook.audit.survey import entries
from wirebook.audit.values import mapping, quote

TOOLS = "server/tools#capabilities"
OTHER_METHODS = {
    "completion/complete": "completions",
    "resources/read": "resources",
    "prompts/get": "prompts",
}


@must(TOOLS, 10)
def claimed_is_served(probe: Probe) -> Faults:
    """Each capability that the server declares has its methods.

    Fix: Implement the method, or take the capability out. An empty list is a fine answer.
    """
    claims = opening(probe)
    lists = [method for method in CORE_LISTS if probe.claims(*KINDS[method].capability)]
    others = [method for method, capability in OTHER_METHODS.items() if probe.claims(capability)]
    need(lists or others, "the server declares no capability that has a method")
    for method in lists:
        if (listing := probe.lists.get(method)) and (last := listing.pages[-1]).error:
            declared = KINDS[method].capability[0]
            yield Fault(f"`{declared}` is declared, yet {method} got {last.outcome}", claims, last)
    for asked in probe.asked(*others) if others else []:
        if asked.code == METHOD_NOT_FOUND:
            declared = OTHER_METHODS[asked.method]
            yield Fault(f"`{declared}` is declared, yet {asked.method} got {asked.outcome}", claims, asked)
    for asked in probe.calls:
        if asked.code == METHOD_NOT_FOUND:
            yield Fault(f"{quote(asked.param('name'))} is listed, yet its call got {asked.outcome}", asked)


@must(TOOLS, 10)
def served_is_claimed(probe: Probe) -> Faults:
    """A server that has tools, resources, prompts or completions declares that capability.

    Fix: Declare it. Clients do not ask for what is not declared.
    """
    claims = opening(probe)
    offers = [
        (kind.capability[0], page)
        for method, kind in KINDS.items()
        for *_, page in entries(probe, method)[:1]
    ]
    completions = probe.asked("completion/complete")
    if probe.connection.version > "2024-11-05":  # that revision had the method and no capability for it
        offers += [
            ("completions", asked) for asked in completions if asked.find("result", "completion", "values")
        ]
    for capability, asked in some(offers, "the server offers nothing"):
        if not probe.claims(capability):
            yield Fault(
                f"{asked.method} has things to offer, yet `{capability}` is not declared", claims, asked
            )


@must("basic/versioning#extension-negotiation", 9, era="modern")
def extension_names(probe: Probe) -> Faults:
    """An extension's name has a prefix, as in `com.example/name`.

    Fix: Start the name with your domain, reversed, and a slash.
    """
    for name in some(mapping(probe.claim("extensions")), "the server declares no extension"):
        if "/" not in name or not is_meta_key(name):
            yield Fault(f"{quote(name)} is no valid name for an extension", opening(probe))


@must("basic/lifecycle#operation", 2, era="legacy")
def legacy_claims_served(probe: Probe) -> Faults:
    """In a session, `logging` comes with `logging/setLevel`, and `subscribe` with `resources/subscribe`.

    Fix: Implement the method, or take the claim out.
    """
    trials = [
        (("logging",), "logging/setLevel", {"level": "info"}),
        (("resources", "subscribe"), "resources/subscribe", {"uri": NO_SUCH_URI}),
    ]
    claimed = some((trial for trial in trials if probe.claims(*trial[0])), "the server declares neither")
    for claim, method, params in claimed:
        if (asked := probe.ask(method, params)).code == METHOD_NOT_FOUND:
            yield Fault(
                f"`{'.'.join(claim)}` is declared, yet {method} got {asked.outcome}", opening(probe), asked
            )


@must("basic/lifecycle#operation", 2, Stage.REVIEW, era="legacy")
def negotiated_requests_only(probe: Probe) -> Faults:
    """In a session, the server asks only for what the client declared in the handshake.

    Fix: Check the client's capabilities before you ask for roots, sampling or a visit to a URL.
    """
    for frame, _ in messages(probe):
        if frame.method in ("roots/list", "sampling/createMessage") or frame.find("params", "mode") == "url":
            yield Fault(f"the server sent {quote(frame.method)} to a client that declared only forms", frame)
