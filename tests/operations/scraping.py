"""Reads /metrics."""

import httpx
from prometheus_client.parser import text_string_to_metric_families


async def fetch(arauto, path, key=None):
    """On a new connection, so that any of a node's processes may answer."""
    async with httpx.AsyncClient(timeout=60, verify=False, trust_env=False) as http:
        return await http.get(arauto.url + path, headers={"Authorization": f"Bearer {key or arauto.key}"})


async def scrape(arauto, key=None):
    """Each sample's value, by its name without the prefix, and after a colon its label's value."""
    response = await fetch(arauto, "/metrics", key)
    assert response.status_code == 200, response.text
    return {
        ":".join([sample.name.removeprefix("arauto_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }
