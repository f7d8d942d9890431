"""Codes from an authenticator app, and recovery codes for when it is lost."""

import secrets
import time
from contextlib import suppress
from typing import Any

import pyotp
from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils.crypto import constant_time_compare

from connectors.audit import log
from connectors.failures import Failure
from connectors.vault import store
from studio.accounts.models import BearerSecret, Person, SecondFactor

PASSED = "second_factor"  # In the session: the id of the factor that it has passed.
STEP_SECONDS, RECOVERY_CODES = 30, 8


def is_required(person: Person) -> bool:
    wanted = settings.STUDIO_SECOND_FACTOR
    return wanted == "everyone" or (wanted == "staff" and person.is_staff)


def step_of(secret: str, code: str) -> int:
    """The time step that the code is for, or 0. One step either way allows for clocks."""
    now, generator = int(time.time()) // STEP_SECONDS, pyotp.TOTP(secret)
    steps = (now + 1, now, now - 1)
    return next((s for s in steps if constant_time_compare(generator.generate_otp(s), code)), 0)


@transaction.atomic
def add(person: Person, secret: str, step: int) -> tuple[SecondFactor, list[str]]:
    """Returns the recovery codes, of which only hashes are kept."""
    factor = SecondFactor(person=person, last_step=step)
    codes = _give_recovery_codes(factor)
    store.put(factor.secret_name, {"secret": secret}, local=True)
    log.record("changed", person, ["Second factor: added"])
    return factor, codes


@transaction.atomic
def replace_recovery_codes(person: Person) -> list[str]:
    codes = _give_recovery_codes(SecondFactor.objects.select_for_update().get(person=person))
    log.record("changed", person, ["Second factor: new recovery codes"])
    return codes


def _give_recovery_codes(factor: SecondFactor) -> list[str]:
    codes = ["-".join(secrets.token_hex(2) for _ in range(5)) for _ in range(RECOVERY_CODES)]
    factor.recovery_digests = list(map(BearerSecret.digest_of, codes))
    factor.save()
    return codes


@transaction.atomic
def use_code(person: Person, code: str) -> bool:
    """Each code works once."""
    factor = SecondFactor.objects.select_for_update().filter(person=person).first()
    if factor is None:
        return False
    step = 0
    with suppress(Failure):  # If the encryption key is lost, recovery codes still work.
        step = step_of(store.get(factor.secret_name)["secret"], code)
    if step > factor.last_step:
        factor.last_step = step
    elif (digest := BearerSecret.digest_of(code)) in factor.recovery_digests:
        factor.recovery_digests.remove(digest)
        log.record("changed", person, ["Second factor: a recovery code was used"])
    else:
        return False
    factor.save()
    return True


@transaction.atomic
def remove(person: Person) -> bool:
    """False if they had none."""
    if had_one := bool(SecondFactor.objects.filter(person=person).delete()[0]):
        log.record("changed", person, ["Second factor: removed"])
    return had_one


@receiver(post_delete, sender=SecondFactor)
def _forget_secret(instance: SecondFactor, **_: Any) -> None:
    store.put(instance.secret_name, {})
