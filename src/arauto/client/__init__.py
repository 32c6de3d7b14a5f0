"""The Python client. It loads no server library."""

from arauto.client.clients import AsyncClient, Client
from arauto.client.exchange import NoAnswer
from arauto.client.fields import EndpointRow, NewEvent, TenantRow
from arauto.client.publishing import SomeRefused

__all__ = ["AsyncClient", "Client", "EndpointRow", "NewEvent", "NoAnswer", "SomeRefused", "TenantRow"]
