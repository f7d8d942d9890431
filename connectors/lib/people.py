"""The type of a person, for the packages that may not import `studio.accounts`."""

from typing import TYPE_CHECKING

from django.contrib.auth.models import AbstractUser
from django.http import HttpRequest

if TYPE_CHECKING:
    from django.contrib.auth.models import _User as Person  # django-stubs: AUTH_USER_MODEL.
else:
    Person = AbstractUser

__all__ = ["Person", "person_of"]


def person_of(request: HttpRequest) -> Person:
    """For a view that needs a sign-in."""
    assert request.user.is_authenticated
    return request.user
