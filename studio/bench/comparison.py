"""Studio beside another gateway. Machines drift, so both stay up and are timed in turns."""

import statistics
from dataclasses import replace

import click
import uvloop

from studio.bench import run, testbed
from studio.bench.load import LEGACY, MODERN, Access, Figures, Work, measure

TURN_SECONDS, SETTLING_SECONDS = 1.5, 0.3


def works(callers: int) -> list[Work]:
    return [
        Work("MCP read", callers),
        Work("MCP write", callers, tool="write"),
        Work("MCP read, older revision", callers, LEGACY),
        Work("MCP write, older revision", callers, LEGACY, "write"),
        Work("REST read", callers, "REST"),
        Work("REST write", callers, "REST", "write"),
        Work("MCP read, one caller"),
        Work("MCP 1 MB result", 4, tool="big", arguments={"size": 2**20}),
    ]


def time_both(other: Access, rows: list[Work], seconds: float, upstream: str, *, pin: bool) -> None:
    click.echo(
        "| Work | Studio, a second | Other | Ratio | Lowest to highest | p50 ratio | Failed |"
    )
    click.echo("|---|--:|--:|--:|--:|--:|--:|")
    with testbed.build(upstream, pin=pin) as bed:
        for work in rows:
            ours = run.set_up(bed, work)
            with bed.studio():
                turns = uvloop.run(_take_turns(ours, other, work, seconds))
            _print_row(work, turns)


async def _take_turns(
    ours: Access, other: Access, work: Work, seconds: float
) -> list[tuple[Figures, Figures]]:
    # The other gateway has no REST API, so Studio's is compared with its MCP endpoint.
    theirs = replace(work, via=MODERN) if work.via == "REST" else work

    async def turn() -> tuple[Figures, Figures]:
        return (
            await measure(ours, work, TURN_SECONDS, warm_up=SETTLING_SECONDS),
            await measure(other, theirs, TURN_SECONDS, warm_up=SETTLING_SECONDS),
        )

    await turn()  # Both warm up.
    return [await turn() for _ in range(max(1, round(seconds / TURN_SECONDS)))]


def _print_row(work: Work, turns: list[tuple[Figures, Figures]]) -> None:
    failed = sum(ours.failed + theirs.failed for ours, theirs in turns)
    if not all(theirs.p50_ms for _, theirs in turns):
        raise click.ClickException(f"The other gateway gave no right answers for {work.name}.")
    rates = [
        statistics.median(figures.per_second for figures in side)
        for side in zip(*turns, strict=True)
    ]
    ratios = [ours.per_second / theirs.per_second for ours, theirs in turns]
    latency = statistics.median(ours.p50_ms / theirs.p50_ms for ours, theirs in turns)
    click.echo(
        f"| {work.name} | {rates[0]:.0f} | {rates[1]:.0f} | {statistics.median(ratios):.2f} "
        f"| {min(ratios):.2f} to {max(ratios):.2f} | {latency:.2f} | {failed} |"
    )
