"""Keep apart the idempotency keys that one agent's key has used for different people."""

import hashlib
import json
from typing import Any

from django.db import migrations


def add_person(apps: Any, _: Any) -> None:
    calls = apps.get_model("calls", "Call").objects
    named = calls.filter(idempotency__gt="", key__person=None).exclude(person=None)
    for pk, old, person_id in list(named.values_list("pk", "idempotency", "person")):
        new = hashlib.sha256(json.dumps([old, person_id]).encode()).hexdigest()
        calls.filter(pk=pk).update(idempotency=new)


class Migration(migrations.Migration):
    dependencies = [("calls", "0004_drop_what_conversations_replace")]

    operations = [migrations.RunPython(add_person)]
