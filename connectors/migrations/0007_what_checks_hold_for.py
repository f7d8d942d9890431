from django.conf import settings
from django.db import migrations, models


def start_from_the_newest_version(apps, _):
    newest = apps.get_model("connectors.Connector").objects.filter(pk=models.OuterRef("pk"))
    apps.get_model("connectors.Discovery").objects.filter(connector__current__isnull=False).update(
        since_version=models.Subquery(newest.values("current__number"))
    )


class Migration(migrations.Migration):
    dependencies = [
        ("connectors", "0006_kinds"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="connection",
            name="connection_personal",
        ),
        migrations.AddField(
            model_name="connection",
            name="check_at",
            field=models.DateTimeField(db_index=True, null=True),
        ),
        migrations.AddField(
            model_name="connection",
            name="check_code",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name="connection",
            name="checked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="discovery",
            name="call_failed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="discovery",
            name="since_version",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="draft",
            name="secrets_digest",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddIndex(
            model_name="connection",
            index=models.Index(fields=["binding", "person"], name="connection_of_person"),
        ),
        migrations.RunPython(start_from_the_newest_version, migrations.RunPython.noop),
    ]
