"""What an application calls. Nothing here commits, and nothing talks to Arauto."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypedDict, Unpack
from uuid import UUID, uuid7

from arauto.encoding import encode
from arauto.errors import Invalid
from arauto.outbox.drivers import driver_of
from arauto.outbox.table import TABLE, known_dialect, schema

Name = str | int | UUID


class Options(TypedDict, total=False):
    occurred_at: datetime | None
    idempotency_key: Name | None
    channels: Sequence[str] | None
    metadata: Mapping[str, str] | None
    traceparent: str | None


def publish(connection: object, tenant: Name, type: str, data: object, **options: Unpack[Options]) -> None:
    """Adds the event to the transaction that `connection` is in."""
    _insert(connection, _row(tenant, type, data, options), is_async=False)


async def apublish(
    connection: object, tenant: Name, type: str, data: object, **options: Unpack[Options]
) -> None:
    """`publish` for an async connection or session."""
    await _insert(connection, _row(tenant, type, data, options), is_async=True)


def create_table(connection: object) -> None:
    """Creates the table unless it exists."""
    driver = driver_of(connection, is_async=False)
    for statement in schema(driver.dialect(connection)):
        driver.execute(connection, statement, {})


async def acreate_table(connection: object) -> None:
    """`create_table` for an async connection or session."""
    driver = driver_of(connection, is_async=True)
    for statement in schema(driver.dialect(connection)):
        await driver.execute(connection, statement, {})


def _row(tenant: Name, type: str, data: object, options: Options) -> dict[str, object]:
    for unknown in options.keys() - Options.__optional_keys__:
        raise TypeError(f"An event has no {unknown!r}.")
    row: dict[str, object] = {"tenant": _text("tenant", tenant), "type": _text("type", type)}
    row["data"] = encode(data).decode()
    # In order of time, which suits the server's index of keys better than the column's default does.
    row["token"] = str(uuid7())
    extra = {name: value for name, value in options.items() if value is not None}
    if "idempotency_key" in extra:
        row["idempotency_key"] = _text("idempotency_key", extra.pop("idempotency_key"))
    if "occurred_at" in extra:
        moment = extra.pop("occurred_at")
        if not isinstance(moment, datetime) or moment.utcoffset() is None:
            raise Invalid("occurred_at must be a datetime with a time zone.", field="occurred_at")
        row["occurred_at"] = moment.astimezone(UTC)
    if extra:
        row["extra"] = encode(extra).decode()
    return row


def _text(field: str, value: object) -> str:
    if not isinstance(value, Name) or isinstance(value, bool) or value == "":
        raise Invalid(
            "{name} must be a text, a number or a UUID, not {value!r}.", field=field, name=field, value=value
        )
    # `str` of an Enum that mixes in str is its name, not its value.
    return str.__str__(value) if isinstance(value, str) else str(value)


def _insert(connection: object, row: dict[str, object], *, is_async: bool) -> Any:
    driver = driver_of(connection, is_async=is_async)
    moment = row.get("occurred_at")
    if known_dialect(driver.dialect(connection)) == "sqlite" and isinstance(moment, datetime):
        row["occurred_at"] = moment.isoformat(timespec="milliseconds")
    marks = (driver.placeholder.format(name=name, number=number) for number, name in enumerate(row, 1))
    return driver.execute(
        connection, f"INSERT INTO {TABLE} ({', '.join(row)}) VALUES ({', '.join(marks)})", row
    )
