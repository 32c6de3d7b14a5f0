from typing import Any

from django.db import migrations  # type: ignore[import-untyped]

from arauto.outbox import TABLE, create_table


def create(_: object, editor: Any) -> None:
    create_table(editor.connection)


def drop(_: object, editor: Any) -> None:
    editor.execute(f"DROP TABLE {TABLE}")


class Migration(migrations.Migration):  # type: ignore[misc]
    initial = True
    operations = (migrations.RunPython(create, drop),)
