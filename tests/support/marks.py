"""Marks that choose a test's database. Without one it is SQLite."""

import pytest

both_databases = pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
on_postgres = pytest.mark.parametrize("dialect", ["postgres"])
