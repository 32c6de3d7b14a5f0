"""How requests reach one version of one endpoint: signed by whom, and by which route."""

from typing import Any
from urllib.parse import urlsplit

from arauto.contracts import Contract, Request, Signer
from arauto.delivery.sender import OAuth, Outcome, Route, Sender
from arauto.errors import Refusal
from arauto.ledger.batch import Job
from arauto.store.database import Row
from arauto.store.queue import PROMPT
from arauto.store.records import Credentials, Endpoint

MASK = "***"


class Unsuited(Refusal):
    """No retry would mend it."""


def open_channel(sender: Sender, endpoint: Endpoint, contract: Contract, url: str) -> tuple[Signer, Route]:
    """`url` is the endpoint's own, or an earlier one that a delivery keeps."""
    secret, options = endpoint.credentials, endpoint.options
    order = options.earlier_query_orders.get(url, options.query_order)
    signer = contract.bind(url=url, secrets=secret.secrets, client_key=secret.client_key, query_order=order)
    # Credentials are for the origin that the endpoint has now.
    given = secret if same_origin(url, endpoint.url) else Credentials()
    recipe: dict[str, Any] = {
        "timeout": contract.timeout,
        "response_chars": contract.response_chars,
        "headers": given.headers,
        "basic_auth": given.basic_auth,
        "oauth": OAuth(**given.oauth) if given.oauth else None,
        "client_cert": secret.client_cert,
        "client_cert_key": secret.client_cert_key,
        "ca_cert": options.ca_cert,
    }
    route = sender.route(url, **recipe)
    route.recipe = url, recipe
    return signer, route


def check_earlier(contract: Contract, endpoint: Endpoint, now: int) -> None:
    """An event keeps its contract, which a secret made since may not suit. No receiver could verify the request."""
    try:
        contract.check_signing(endpoint.credentials.secrets, now)
    except Refusal as refusal:
        raise Unsuited(
            "The event has the contract {name}, which the endpoint's secret does not suit. {cause}",
            name=contract.name,
            cause=refusal,
        ) from None


def same_origin(url: str, other: str) -> bool:
    return url == other or urlsplit(url)[:2] == urlsplit(other)[:2]


def attempt_row(job: Job, endpoint: Endpoint, request: Request, at: int, outcome: Outcome) -> Row:
    """In the order of `queue.Attempt`."""
    headers, secret = request.headers, endpoint.credentials
    if headers and (secret.headers or secret.basic_auth or secret.oauth):
        own = [*secret.headers, *(["Authorization"] if secret.basic_auth or secret.oauth else [])]
        headers = [*headers, *(f"{name}: {MASK}" for name in own)]
    prompt = outcome.ok and not job.round and 0 <= at - job.message.accepted_at <= PROMPT
    return (
        job.message.delivery_number,
        job.round,
        job.failures,
        at,
        outcome.duration_ms,
        outcome.ok,
        outcome.status_code,
        outcome.response,
        outcome.error_code,
        outcome.error,
        outcome.error_detail,
        request.attempt_id,
        job.url or endpoint.url,
        "\n".join(headers),
        None if prompt else endpoint.pk,
    )
