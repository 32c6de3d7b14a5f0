"""Schemathesis against /openapi.json. For a longer run: FUZZ_EXAMPLES=300 FUZZ_SEED=2 pytest FILE."""

import asyncio
import os
import socket
from contextlib import contextmanager, suppress
from itertools import pairwise
from unittest import SkipTest

import hypothesis
import pytest
import requests
import schemathesis
from hypothesis import strategies
from schemathesis import GenerationMode
from schemathesis.specs.openapi import checks as openapi

from arauto.store import notices
from tests.support.marks import both_databases

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 5))
SEED = int(os.environ.get("FUZZ_SEED", 1))
CHECKS = [
    openapi.status_code_conformance,
    openapi.content_type_conformance,
    openapi.response_headers_conformance,
    openapi.response_schema_conformance,
]
CONTRACTS = ["standard", "codewo", "safemarketing"]


@contextmanager
def closed_port():
    """Held, so that nothing else can take it, and refusing both TCP and UDP."""
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        tcp.bind(("127.0.0.1", 0))
        udp.bind(tcp.getsockname())
        udp.connect(tcp.getsockname())
        yield f"127.0.0.1:{tcp.getsockname()[1]}"


async def real_ids(arauto, tenant, contract, url):
    """By the path's segment that comes before each."""
    await arauto.tenant(contract, tenant)
    endpoint = await arauto.endpoint(url, tenant)
    event = await arauto.publish(tenant)
    recovery = await arauto.call("POST", f"{endpoint['path']}/recover", {"since": "2020-01-01T00:00:00Z"})
    await arauto.call("PUT", f"/v1/event-types/{tenant}.made", {"label": "Made"})
    (record,) = (await arauto.node.directory.find("production", tenant)).endpoints.values()
    await arauto.node.database.write(
        lambda tx: notices.add(tx, arauto.clock.now(), "delivery.exhausted", [(record, {})])
    )
    return {
        "tenants": tenant,
        "endpoints": endpoint["id"],
        "events": event,
        "deliveries": (await arauto.deliveries(tenant))[0]["id"],
        "recoveries": recovery["id"],
        "keys": (await arauto.call("POST", "/v1/keys", {"role": "read"}))["id"],
        "event-types": f"{tenant}.made",
        "notices": (await arauto.call("GET", f"{tenant}/notices"))["data"][0]["id"],
    }


def made_real(case, ids, url):
    """Random text is never an id or a URL, so without these few cases would get past the first check."""
    segments = case.operation.path.split("/")
    for before, segment in pairwise(segments):
        if segment.startswith("{"):
            case.path_parameters = {**(case.path_parameters or {}), segment.strip("{}"): ids[before]}
    if "id" in (case.query or {}):
        case.query["id"] = ids["events"]
    if not isinstance(case.body, dict):
        return
    listed = [case.body.get(name) for name in ("events", "endpoints")]
    for fields in [case.body, *(row for rows in listed if isinstance(rows, list) for row in rows)]:
        for name, value in {"url": url, "tenant": ids["tenants"], "type": "order.paid"}.items():
            if isinstance(fields, dict) and isinstance(fields.get(name), str):
                fields[name] = value


def fuzz(operation, ids, url, key):
    statuses = set()

    def run(mode, examples):
        @hypothesis.seed(SEED)
        @hypothesis.settings(
            max_examples=examples,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode), strategies.integers(0, 3))
        def send(case, roll):
            if roll < 3:
                made_real(case, ids, url)
            response = case.call(
                session=http, headers={"Authorization": f"Bearer {key}"}, allow_redirects=False
            )
            # A test event gets as far as the closed proxy, and that is its due answer.
            stopped = response.status_code == 503 and "could not reach its egress proxy" in response.text
            assert response.status_code < 500 or stopped, case.as_curl_command()
            statuses.add(200 if stopped else response.status_code)
            case.validate_response(response, checks=CHECKS)

        send()

    with requests.Session() as http:
        http.trust_env = False
        run(GenerationMode.POSITIVE, EXAMPLES)
        # An operation that takes nothing cannot be called wrongly.
        with suppress(hypothesis.errors.Unsatisfiable, SkipTest):
            run(GenerationMode.NEGATIVE, EXAMPLES)
    return statuses


@both_databases
@pytest.mark.timeout(120 * EXAMPLES)
async def test_no_answer_is_a_500_or_departs_from_the_document(start_server):
    with closed_port() as closed:
        arauto = await start_server(role="api", dns_servers=closed, proxy=f"http://{closed}")
        schema = schemathesis.openapi.from_dict(await arauto.call("GET", "/openapi.json"))
        schema.config.update(base_url=arauto.url)
        operations = [result.ok() for result in schema.get_all_operations()]
        url, failures, never_done = f"https://{closed}/hook", [], []
        for number, operation in enumerate(operations):
            contract = (
                "standard"
                if operation.path.endswith(("/secret", "/events"))
                else CONTRACTS[(number + SEED) % 3]
            )
            ids = await real_ids(arauto, f"t{number}", contract, url)
            try:
                statuses = await asyncio.to_thread(fuzz, operation, ids, url, arauto.key)
            except (Exception, BaseExceptionGroup) as failure:
                failures.append(f"{operation.label}: {failure} {getattr(failure, 'exceptions', '')}")
                continue
            if min(statuses, default=500) >= 300:
                never_done.append(f"{operation.label}: {statuses}")
    assert not failures, "\n\n".join(failures)
    assert never_done == []
