from django import template
from django.db.models import QuerySet

from studio.accounts.models import Person
from studio.agents.models import Key

register = template.Library()


@register.filter
def connected_clients(person: Person) -> QuerySet[Key]:
    return Key.clients_of(person).select_related("agent", "consent")
