"""For load balancers and start-up scripts. Neither needs a sign-in."""

from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from kombu.exceptions import OperationalError

from connectors.lib import config_cache
from studio.calls.results import storage
from studio.calls.upkeep import heartbeat
from studio.celery import app


def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"alive": True})


def ready(request: HttpRequest) -> JsonResponse:
    checks = {
        "database": _database_answers() and storage.database_has_room(2**20),
        "broker": _broker_answers(),
    }
    checks["worker"] = checks["broker"] and heartbeat.is_beating()
    return JsonResponse(checks, status=200 if all(checks.values()) else 503)


def _database_answers() -> bool:
    try:
        config_cache.current()
    except DatabaseError:
        return False
    return True


def _broker_answers() -> bool:
    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError:
        return False
    return True
