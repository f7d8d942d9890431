"""From a person's consent to tokens that act as an agent's key."""

import secrets
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from connectors.audit import log
from connectors.audit.models import Via
from connectors.lib.database import write_transaction
from studio.accounts import identities
from studio.accounts.models import Person
from studio.agents.models import Agent, Key
from studio.oauth.models import Consent

CODE_LIFE, REFRESH_LIFE = timedelta(minutes=2), timedelta(days=30)
Tokens = tuple[str, str]  # For access, and for getting the next.


def give(person: Person, agent: Agent, request: dict[str, Any]) -> str:
    """Returns the code for the client."""
    Consent.objects.filter(key=None, renewed_at__lt=timezone.now() - CODE_LIFE).delete()
    code = secrets.token_urlsafe(32)
    Consent.objects.create(
        person=person,
        agent=agent,
        client_name=request["client_name"],
        request=request,
        code_digest=Key.digest_of(code),
    )
    return code


def with_code(code: str) -> QuerySet[Consent]:
    return Consent.objects.filter(code_digest=Key.digest_of(code))


def with_refresh_token(token: str) -> QuerySet[Consent]:
    return Consent.objects.filter(refresh_digest=Key.digest_of(token), key__revoked_at=None)


def redeem(code: str) -> Tokens | None:
    with write_transaction():
        consent = with_code(code).select_for_update().first()
        if consent is None:
            return None
        with log.acting(Via.API, consent.person.get_username):
            if consent.key:  # One of the two who had this code stole it.
                consent.key.revoke()
                return None
            label = f"Signed in from {consent.client_name}"[:100]
            consent.key = Key(
                agent=consent.agent, person=consent.person, label=label, by_sign_in=True
            )
            consent.key.issue()
        return _renew(consent)


def refresh(token: str) -> Tokens | None:
    """Each refresh token works once."""
    with write_transaction():
        consent = with_refresh_token(token).select_for_update(of=["self"]).first()
        return _renew(consent) if consent else None


def notice_reuse(token: str) -> None:
    """Just after a refresh it is a client's own race. Later, one of two holders stole it."""
    long_spent = {
        "spent_digest": Key.digest_of(token),
        "renewed_at__lt": timezone.now() - CODE_LIFE,
    }
    if consent := Consent.objects.filter(**long_spent).first():
        withdraw(consent)


def _renew(consent: Consent) -> Tokens | None:
    assert consent.key
    if not Agent.objects.usable_by(consent.person_id).filter(pk=consent.agent_id).exists():
        return None
    if identities.is_overdue(consent.person):
        return None
    consent.spent_digest = consent.refresh_digest
    token = f"csr_{secrets.token_hex(32)}"
    consent.refresh_digest, consent.renewed_at = Key.digest_of(token), timezone.now()
    consent.save()
    return consent.key.access_token(), token


def withdraw(consent: Consent) -> None:
    if consent.key:
        with log.acting(Via.API, consent.person.get_username):
            consent.key.revoke()
