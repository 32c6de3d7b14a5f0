"""Writes an event inside the application's own transaction. `arauto relay` publishes it after the commit."""

from arauto.outbox.table import TABLE, schema
from arauto.outbox.writing import acreate_table, apublish, create_table, publish

__all__ = ["TABLE", "acreate_table", "apublish", "create_table", "publish", "schema"]
