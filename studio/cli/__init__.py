"""The `studio` command. Django is loaded only once a command's arguments have been read."""

import click

from studio.cli import audit, bench, configuration, credentials, importing, servers, vault


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="connector-studio")
def main() -> None:
    """Connector Studio. Data is kept in STUDIO_HOME, by default ~/.connector-studio."""


for command in (
    *(servers.start, servers.web, servers.worker, servers.scheduler),
    *(configuration.apply, configuration.export, configuration.refresh, importing.import_),
    *(vault.move_secrets, vault.rotate_key),
    *(credentials.key, credentials.token, credentials.invite),
    audit.audit,
    bench.bench,
):
    main.add_command(command)
