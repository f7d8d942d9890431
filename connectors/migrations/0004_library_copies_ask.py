"""A Library copy that has yet to find its tools must not let a write go without asking."""

from typing import Any

from django.db import migrations


def distrust(apps: Any, _: Any) -> None:
    versions = apps.get_model("connectors", "Version").objects
    copies = versions.filter(number=1, note="From the Library").values("connector")
    for version in versions.filter(connector__in=copies, tools_json="[]"):
        for switches in version.presets.values():
            if switches.get("ask") is False:
                switches["digest"] = ""
        version.save(update_fields=["presets"])


class Migration(migrations.Migration):
    dependencies = [("connectors", "0003_plain_headers_and_query")]

    operations = [migrations.RunPython(distrust)]
