"""Finding out which eras a server speaks.

A client may decide from one probe. An auditor may not: a modern server whose `server/discover` is
broken would then pass for a legacy one, and its fault would never be reported.
"""

import time
from concurrent.futures import Future

from wirebook.audit.connection import Asked
from wirebook.audit.names import NO_SUCH_VERSION
from wirebook.audit.probe import DENIED, START_TIMEOUTS, Probe
from wirebook.audit.values import quote
from wirebook.wire import protocol
from wirebook.wire.errors import NoAnswer, ServerGone

POLL_SECONDS = 0.05
AWAKE_SILENCE = 0.04  # the share of the usual wait for a process that has long since started
LAG_SECONDS = 2.0  # how much longer than `initialize` a discover may take before we call it ignored


def open_legacy(probe: Probe) -> bool:
    # Offering a version that nobody has tests negotiation, and most servers reply with the one we want.
    # That saves starting a process.
    probe.opening = probe.haggle = probe.handshake(NO_SUCH_VERSION)
    agreed = probe.haggle.find("result", "protocolVersion") == protocol.LEGACY_VERSION
    if not (agreed or probe.gave_up or isinstance(probe.haggle.failure, NoAnswer)):
        if probe.haggle.error is None:  # a refused handshake has begun no session, and may be tried again
            probe.reconnect()
        probe.opening = probe.handshake(protocol.LEGACY_VERSION)
        if probe.haggle.error and probe.opening.failure:  # some servers leave after a refusal
            probe.connections.remove(probe.connection)  # its silence is no part of the session's record
            probe.reconnect()
            probe.opening = probe.handshake(protocol.LEGACY_VERSION)
    probe.spoken = probe.opening.ordinary = probe.opening.ok
    return probe.spoken


def open_modern(probe: Probe, legacy: "Future[bool] | None") -> bool:
    probe.opening = discover = probe.begin("server/discover")
    _await_discover(probe, discover, legacy)
    if discover.ok and {"supportedVersions", "resultType"} & set(discover.result):
        probe.spoken = True
    elif discover.status not in DENIED and not isinstance(discover.failure, ServerGone):
        probe.spoken = _lists_like_a_modern_server(probe, discover, legacy)
    return probe.spoken


def _await_discover(probe: Probe, discover: Asked, legacy: "Future[bool] | None") -> None:
    """Some legacy servers ignore it. Once the same command has answered a handshake, we stop waiting."""
    started = time.monotonic()
    limit = START_TIMEOUTS * probe.target.timeout
    while not probe.connection.answered_within(discover, POLL_SECONDS):
        waited = time.monotonic() - started
        if legacy and legacy.done() and legacy.result():
            limit = min(limit, waited + max(waited, LAG_SECONDS))
        if waited > limit:
            discover.end(NoAnswer(f"the server sent no answer in {limit:.3g} s{discover.link.last_words()}"))


def _lists_like_a_modern_server(probe: Probe, discover: Asked, legacy: "Future[bool] | None") -> bool:
    has_handshake = legacy.result() if legacy else probe.dual_era
    if discover.failure:
        probe.connection.timeout = AWAKE_SILENCE * probe.target.timeout
    listed = probe.connection.request("tools/list")
    # Many legacy servers list their tools with no handshake too, but never with a `resultType`.
    return listed.ok and ("resultType" in listed.result or not has_handshake)


def why_closed(probes: list[Probe]) -> str:
    """One explanation for a server that speaks no era."""
    openings = [probe.opening for probe in probes if probe.opening]
    junk = [frame for probe in probes for frame in probe.heard() if frame.message is None]
    hint = (
        f"it wrote {quote(junk[0].payload[:200].decode(errors='replace'))}, which is no MCP message; "
        if junk
        else ""
    )
    if all(asked.failure for asked in openings):
        return f"{hint}{openings[0].failure}"
    if moved := openings[0].header("Location"):
        return f"the URL redirects to {quote(moved)}; audit that address"
    tried = [f"{asked.method} got {asked.outcome}{_message_of(asked)}" for asked in openings]
    return (
        f"no MCP revision that we know is spoken there ({hint}{'; '.join(tried)}); check the command or URL"
    )


def _message_of(asked: Asked) -> str:
    return f", {quote(asked.find('error', 'message'))}" if asked.error else ""
