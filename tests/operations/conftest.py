import pytest

from arauto.telemetry import readings, watch


@pytest.fixture(autouse=True)
def _quick_telemetry(monkeypatch):
    monkeypatch.setattr(readings, "_LONGEST_REUSE_SECONDS", 0)
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.02)
