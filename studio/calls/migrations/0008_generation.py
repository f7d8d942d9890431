from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("calls", "0007_origin"),
    ]

    operations = [
        migrations.AddField(
            model_name="origin",
            name="generation",
            field=models.PositiveBigIntegerField(default=0),
        ),
    ]
