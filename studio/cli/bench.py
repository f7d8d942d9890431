import click


@click.command()
@click.option("--callers", type=click.IntRange(1), default=32, show_default=True)
@click.option("--seconds", type=click.FloatRange(0.1), default=10.0, show_default=True)
@click.option("--only", metavar="TEXT", default="", help="Run only the rows whose name has this.")
@click.option(
    "--upstream", metavar="URL", help="Another MCP server on loopback with the same tools."
)
@click.option("--pin/--no-pin", default=True, help="Keep Studio on one core and the rest off it.")
def bench(callers: int, seconds: float, only: str, upstream: str | None, pin: bool) -> None:
    """Measure calls a second, latency and memory, in a Studio of its own.

    Your data is not touched, unless DATABASE_URL is set: then that database gets the benchmark's
    connector, agent and calls.
    """
    from studio.bench import run

    run.main(callers=callers, seconds=seconds, only=only, upstream=upstream, pin=pin)
