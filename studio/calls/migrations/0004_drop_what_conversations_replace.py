from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("calls", "0003_fill_conversations")]

    operations = [
        migrations.RemoveIndex(
            model_name="call",
            name="call_joinable",
        ),
        migrations.RemoveField(
            model_name="call",
            name="held_for",
        ),
        migrations.RemoveField(
            model_name="call",
            name="joinable",
        ),
        migrations.RemoveField(
            model_name="meter",
            name="automatic_run",
        ),
    ]
