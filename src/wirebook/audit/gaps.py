"""Why an audit that found nothing wrong may still be no pass. Each function words one kind of gap."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from wirebook.audit.probe import STOPPED, Probe
from wirebook.audit.report import Outcome
from wirebook.audit.rules import Unfinished


def era_in_doubt(probe: Probe) -> str:
    other = "legacy" if probe.era == "modern" else "modern"
    return (
        f"the {probe.era} era could not be tried. If the server is slow, raise --timeout; "
        f"if it has no such era, give --era {other}. {probe.doubt}"
    )


def failed_calls(probes: Sequence[Probe]) -> Iterator[str]:
    # A tool that needs a form or a task may rightly refuse a legacy client.
    modern_only = any(asked.ok and not asked.complete for probe in probes for asked in probe.calls)
    for probe in probes:
        if probe.calls and not any(call.worked for call in probe.named) and not modern_only:
            tools = ", ".join(dict.fromkeys(call.tool for call in probe.named))
            yield f"no named call worked in the {probe.era} era ({tools}); name one that does with --call"


def unfinished_checks(eras: Iterable[Mapping[str, object]]) -> Iterator[str]:
    """One line for each cause. That the audit stopped early has a line already, which says why."""
    by_cause = defaultdict(list)
    for verdicts in eras:
        for check, verdict in verdicts.items():
            if isinstance(verdict, Unfinished) and str(verdict) != STOPPED:
                by_cause[str(verdict)].append(check)
    for cause, checks in by_cause.items():
        yield f"{', '.join(dict.fromkeys(checks))} could not be tried: {cause}"


def untried(outcomes: Sequence[Outcome], wanted: Collection[str]) -> Iterator[str]:
    for outcome in outcomes:
        if outcome.status == "not tested" and outcome.requirement.id in wanted:
            yield f"you asked for {outcome.requirement.id}, and it was not tested: {outcome.reason}"
    if all(outcome.status == "not tested" for outcome in outcomes):
        yield "no check was tried"
