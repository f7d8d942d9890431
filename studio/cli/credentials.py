"""Commands that print a credential, and nothing else, on standard output."""

from typing import Any

import click

from studio.cli.common import find
from studio.runtime.startup import load_studio


@click.command()
@click.argument("agent")
@click.option("--person", metavar="USERNAME", help="The person that the key acts for.")
@click.option("--may-name-person", is_flag=True, help="Let the key start runs for anyone.")
@click.option("--label", default="", help="A reminder of where the key is used.")
def key(agent: str, person: str | None, may_name_person: bool, label: str) -> None:
    """Print a new key for an agent."""
    load_studio()
    from django.core.exceptions import ValidationError

    from studio.agents.actions import issue_key

    try:
        secret = issue_key(
            find("agents.Agent", "slug", agent),
            person=_active_person(person) if person is not None else None,
            label=label,
            may_name_person=may_name_person,
        )
    except ValidationError as error:
        raise click.ClickException(" ".join(error.messages)) from None
    click.echo(secret)


@click.command()
@click.argument("username")
def token(username: str) -> None:
    """Print a new personal API token, for approvals and the staff's API."""
    load_studio()
    from studio.accounts.models import PersonalToken

    click.echo(PersonalToken(person=_active_person(username)).issue())


@click.command()
@click.argument("username")
@click.option("--remove-second-factor", is_flag=True, help="For someone who has lost theirs.")
def invite(username: str, remove_second_factor: bool) -> None:
    """Print a one-time link with which a person sets their password."""
    load_studio()
    from studio.accounts import actions, second_factor

    person = _active_person(username)
    if remove_second_factor:
        was_removed = second_factor.remove(person)
        click.echo("Removed the second factor." if was_removed else "They had none.", err=True)
    if not (objection := actions.objection_to_password(person)):
        click.echo(actions.invitation_link(person))
    elif not remove_second_factor:
        raise click.ClickException(objection)


def _active_person(username: str) -> Any:
    person = find("accounts.Person", "username", username)
    if not person.is_active:
        raise click.ClickException(f"{username} is deactivated.")
    return person
