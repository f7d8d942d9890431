from django.db import migrations, models


def name_the_kind_of_drafts(apps, schema_editor):
    drafts = apps.get_model("connectors", "Draft").objects
    drafts.filter(webhook__isnull=False).update(kind="webhook")
    drafts.exclude(document="").update(kind="openapi")


class Migration(migrations.Migration):
    dependencies = [
        ("connectors", "0005_closing_by_conversation"),
    ]

    operations = [
        migrations.AddField(
            model_name="draft",
            name="kind",
            field=models.CharField(default="mcp", max_length=10),
        ),
        migrations.AlterField(
            model_name="connector",
            name="kind",
            field=models.CharField(default="mcp", max_length=10),
        ),
        migrations.RunPython(name_the_kind_of_drafts, migrations.RunPython.noop),
    ]
