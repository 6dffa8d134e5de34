"""An audit from start to end: open each era, survey the server, run the checks, and sum up.

The eras run side by side, each on a process of its own, since a server's start is most of the time.
"""

import contextlib
import difflib
import itertools
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import wirebook.audit.checks  # noqa: F401 - fills the table
from wirebook.audit.connection import Connection
from wirebook.audit.evidence import finding, safe
from wirebook.audit.opening import open_legacy, open_modern, why_closed
from wirebook.audit.probe import Probe
from wirebook.audit.report import Finding, Outcome, Report
from wirebook.audit.rules import TABLE, Fault, NotTested, Requirement, Stage
from wirebook.audit.survey import survey
from wirebook.audit.target import CannotAudit, Target
from wirebook.audit.values import dig, shorten
from wirebook.wire import protocol
from wirebook.wire.errors import WireError
from wirebook.wire.protocol import Era

BOTH_ERAS: tuple[Era, ...] = ("modern", "legacy")
FAULTS_KEPT = 50

# For each id: a finding, None for a pass, or the reason why it was not tested.
Verdicts = dict[str, Finding | str | None]
Audited = tuple[list[Probe], dict[Era, Verdicts]]


def choose(only: Collection[str], skip: Collection[str]) -> list[Requirement]:
    for name in (*only, *skip):
        if name not in TABLE:
            close = difflib.get_close_matches(name, TABLE, n=1)
            hint = f"did you mean {close[0]}?" if close else "`wirebook audit --list` shows them all"
            raise CannotAudit(f"there is no check called {name!r}; {hint}")
    return [each for name, each in TABLE.items() if (name in only or not only) and name not in skip]


def run(target: Target, chosen: Sequence[Requirement], eras: Sequence[Era] = BOTH_ERAS) -> Report:
    started = time.monotonic()
    try:
        probes, verdicts = _side_by_side(target, chosen, eras) or _one_at_a_time(target, chosen, eras)
    except WireError as error:
        raise CannotAudit(safe(target, str(error))) from None
    if not verdicts:
        raise CannotAudit(safe(target, why_closed(probes)))
    spoken = [probe for probe in probes if probe.spoken]
    return Report(
        target=safe(target, target.label),
        transport=target.transport,
        server=safe(target, _name_of(spoken)),
        versions={probe.era: safe(target, probe.connection.version, 40) for probe in spoken},
        outcomes=tuple(_outcome(each, target, verdicts, eras) for each in chosen),
        gaps=tuple(dict.fromkeys(safe(target, gap) for probe in probes for gap in probe.gaps)),
        seconds=time.monotonic() - started,
    )


def _side_by_side(target: Target, chosen: Sequence[Requirement], eras: Sequence[Era]) -> Audited | None:
    """None if a process died at its start, perhaps for want of a port or a lock that another held."""
    with ThreadPoolExecutor() as pool, _probes(target, eras) as probes:
        modern, legacy = probes.get("modern"), probes.get("legacy")
        if modern and any(each.stage == Stage.COMPARE for each in chosen):
            modern.twin  # noqa: B018 - starts the second process now, beside the others
        handshake = pool.submit(open_legacy, legacy) if legacy else None
        if modern:
            modern.other_era = legacy
            open_modern(modern, handshake)
        if handshake:
            handshake.result()
        everyone = list(probes.values())
        if target.transport == "stdio" and any(probe.died_at_start for probe in everyone):
            return None
        spoken = [probe for probe in everyone if probe.spoken]
        if not spoken:
            return everyone, _at_the_door(everyone[0], chosen)
        # One era's calls must not change what the other is looking at.
        each_era = map if target.calls else pool.map
        verdicts = each_era(_audit_era, spoken, itertools.repeat(chosen))
        return everyone, {probe.era: verdict for probe, verdict in zip(spoken, verdicts, strict=True)}


def _one_at_a_time(target: Target, chosen: Sequence[Requirement], eras: Sequence[Era]) -> Audited:
    done: list[Probe] = []
    verdicts = {}
    for era in reversed(eras):
        with _probes(target, [era]) as probes:
            probe = probes[era]
            probe.other_era = done[0] if done else None
            done.insert(0, probe)
            if open_modern(probe, None) if era == "modern" else open_legacy(probe):
                verdicts[era] = _audit_era(probe, chosen)
    return done, {era: verdicts[era] for era in eras if era in verdicts}


@contextlib.contextmanager
def _probes(target: Target, eras: Sequence[Era]) -> Iterator[dict[Era, Probe]]:
    probes: dict[Era, Probe] = {}
    try:
        for era in eras:
            probes[era] = Probe(target, era)
        yield probes
    finally:
        for probe in probes.values():
            probe.gave_up = "the audit is over"  # after Ctrl-C, this is what stops the other threads
        with ThreadPoolExecutor() as pool:  # a stubborn process takes seconds to end
            list(
                pool.map(Connection.close, [each for probe in probes.values() for each in probe.connections])
            )


def _at_the_door(probe: Probe, chosen: Sequence[Requirement]) -> dict[Era, Verdicts]:
    """A server that turns us away can still be judged on how it does so."""
    status = probe.opening and probe.opening.status
    if status not in (401, 403):
        return {}
    advice = (
        "check the credentials"
        if probe.target.headers
        else 'give one with --header "Authorization: Bearer …"'
    )
    probe.gaps.append(f"the server answers HTTP {status} and wants a valid token; {advice}")
    outside = {each.id: _try(each, probe) for each in chosen if each.topic == "authorization"}
    return {probe.era: {each.id: outside.get(each.id, "the server did not let us in") for each in chosen}}


def _audit_era(probe: Probe, chosen: Sequence[Requirement]) -> Verdicts:
    survey(probe)
    here = (
        each
        for each in chosen
        if each.era in (None, probe.era) and each.transport in (None, probe.target.transport)
    )
    return {each.id: _try(each, probe) for each in sorted(here, key=lambda each: each.stage)}


def _try(requirement: Requirement, probe: Probe) -> Finding | str | None:
    faults: list[Fault] = []
    reason = None
    try:
        for fault in itertools.islice(requirement.check(probe), FAULTS_KEPT):
            faults.append(fault)  # those found before a check breaks off still count
    except (NotTested, WireError) as error:
        reason = safe(probe.target, str(error))
    except RecursionError:
        reason = "a message is nested too deeply to read"
    return finding(probe.target, probe.era, faults) if faults else reason


def _outcome(
    requirement: Requirement, target: Target, verdicts: dict[Era, Verdicts], eras: Sequence[Era]
) -> Outcome:
    if requirement.transport not in (None, target.transport):
        return Outcome(
            requirement, reason=f"only for {'HTTP' if requirement.transport == 'http' else 'stdio'}"
        )
    seen = {era: found[requirement.id] for era, found in verdicts.items() if requirement.id in found}
    tried = tuple(era for era, verdict in seen.items() if not isinstance(verdict, str))
    if tried:
        return Outcome(requirement, tried, tuple(each for each in seen.values() if isinstance(each, Finding)))
    absent = "the server does not speak" if requirement.era in eras else "the audit left out"
    return Outcome(requirement, reason=str(next(iter(seen.values()), f"{absent} the {requirement.era} era")))


def _name_of(probes: list[Probe]) -> str:
    for probe in probes:
        result = probe.opening and probe.opening.find("result")
        info = dig(result, "_meta", protocol.SERVER_INFO) or dig(result, "serverInfo")
        if dig(info, "name"):
            return shorten(f"{info['name']} {info.get('version', '')}".strip().replace("\n", " "), 80)
    return "an unnamed server"
