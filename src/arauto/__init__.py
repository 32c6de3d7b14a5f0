"""Arauto sends a product's webhooks."""

from arauto.errors import ArautoError
from arauto.version import VERSION as __version__

__all__ = ["ArautoError", "__version__"]
