import re

from django.db import migrations, models


def recall_from_the_audit_log(apps, schema_editor):
    """Its entry for a deployment lists the pins. Those that are no longer there were deleted."""
    deployments = apps.get_model("agents", "Deployment").objects
    entries = apps.get_model("audit", "Entry").objects.filter(kind="agent", action="deployed")
    for entry in entries.order_by("pk").iterator():
        number = re.match(r"Deployment (\d+)", entry.details)
        found = number and deployments.filter(agent=entry.subject_id, number=number[1]).first()
        if found:
            left = list(found.pins.values_list("version__connector__slug", "version__number"))
            logged = re.findall(r"\n([\w-]+) v(\d+)(?=\n|$)", entry.details)
            missing = [(slug, int(n)) for slug, n in logged if (slug, int(n)) not in left]
            found.deleted_pins = [{"slug": slug, "version": n} for slug, n in missing]
            found.save(update_fields=["deleted_pins"])


class Migration(migrations.Migration):
    dependencies = [("agents", "0001_initial"), ("audit", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="deployment",
            name="deleted_pins",
            field=models.JSONField(default=list),
        ),
        migrations.RunPython(recall_from_the_audit_log, migrations.RunPython.noop),
    ]
