"""Applies a form to an endpoint, and checks the result against the settings and the contract. No I/O."""

from typing import Any

import msgspec
from msgspec.structs import replace

from arauto.contracts import Contract, matches
from arauto.delivery.channel import MASK, same_origin
from arauto.delivery.sender import check_tls_material
from arauto.delivery.urls import parse_url
from arauto.errors import Conflict, Invalid, TooLarge
from arauto.ledger.filters import compile_filter
from arauto.service.changes import Change
from arauto.service.forms import METADATA_BYTES, EndpointChange
from arauto.store.records import Credentials, Endpoint, Options

_EARLIER_URLS = 16
_BLANK_OPTIONS, _BLANK_CREDENTIALS = Options(), Credentials()


def edited(change: Change, endpoint: Endpoint, form: EndpointChange) -> Endpoint:
    node, old = change.node, endpoint.credentials
    values = {name: value for name, value in form.given().items() if name in EndpointChange.model_fields}
    typed_url = endpoint.url
    if "url" in values:
        typed_url = (values["url"] or "").strip()
        url, values["basic_auth"] = parse_url(typed_url, node.policy, max_length=node.settings.max_url_length)
        if values["basic_auth"] == (MASK, MASK):
            if not same_origin(url, endpoint.url):
                raise Invalid("Type the user name and password again for the new address.", field="url")
            del values["basic_auth"]
        values["earlier_query_orders"] = _earlier_query_orders(endpoint, url)
        endpoint = replace(endpoint, url=url)
    if form.oauth:
        field = "oauth.token_url"
        token = parse_url(
            form.oauth.token_url, node.policy, max_length=node.settings.max_url_length, field=field
        )
        if token.credentials:
            raise Invalid("Give the credentials as client_id and client_secret, not in the URL.", field=field)
        values["oauth"] = form.oauth.model_dump() | {"token_url": token.url}
    if form.headers:
        values["headers"] = {name.strip(" "): value.strip(" ") for name, value in form.headers.items()}
        if len(values["headers"]) < len(form.headers):
            raise Invalid("A header is given twice.", field="headers")
    if form.event_types is not None:
        values["event_types"] = list(dict.fromkeys(form.event_types))
    if form.filter is not None:
        values["filter"] = form.filter.strip()
    if len(msgspec.json.encode(form.metadata)) > METADATA_BYTES:
        raise TooLarge(
            "{name} may take {limit} bytes.", field="metadata", name="metadata", limit=METADATA_BYTES
        )
    endpoint = replace(
        endpoint,
        options=replace(endpoint.options, **_fields_of(_BLANK_OPTIONS, values)),
        credentials=replace(old, **_fields_of(_BLANK_CREDENTIALS, values)),
    )
    if endpoint.options.filter:
        compile_filter(endpoint.options.filter)
    if values.keys() & {"client_cert", "client_cert_key", "ca_cert"}:
        secret = endpoint.credentials
        check_tls_material(
            client_cert=secret.client_cert,
            client_cert_key=secret.client_cert_key,
            ca_cert=endpoint.options.ca_cert,
        )
    check_contract(change.contract, endpoint, typed_url)
    _check_unique(change, endpoint)
    return endpoint


def _earlier_query_orders(endpoint: Endpoint, new_url: str) -> dict[str, str]:
    """A URL that had no order needs no entry, as both orders sort it alike."""
    orders = dict(endpoint.options.earlier_query_orders)
    if endpoint.options.query_order:
        orders[endpoint.url] = endpoint.options.query_order
    orders.pop(new_url, None)
    return dict(list(orders.items())[-_EARLIER_URLS:])


def _fields_of(blank: Options | Credentials, values: dict[str, Any]) -> dict[str, Any]:
    """Null and empty text clear a field. An empty list of event types stays, to be refused."""
    names = values.keys() & blank.__struct_fields__
    return {name: getattr(blank, name) if values[name] in (None, "") else values[name] for name in names}


def check_contract(contract: Contract, endpoint: Endpoint, typed_url: str) -> None:
    secret = endpoint.credentials
    contract.check_endpoint(
        url=endpoint.url,
        typed_url=typed_url,
        event_types=endpoint.options.event_types,
        headers=secret.headers,
        client_key=secret.client_key,
        query_order=endpoint.options.query_order,
    )
    own_header = any(name.lower() == "authorization" for name in secret.headers)
    fields = [
        f
        for f, given in (("url", secret.basic_auth), ("oauth", secret.oauth), ("headers", own_header))
        if given
    ]
    if fields and contract.signs_authorization:
        raise Invalid(
            "This contract signs in the Authorization header, and these credentials would replace it.",
            field=fields[0],
        )
    if len(fields) > 1:
        raise Invalid(
            "Choose one of: credentials in the URL, OAuth, an Authorization header. Each sets the same header.",
            field=fields[1],
        )


def _check_unique(change: Change, endpoint: Endpoint) -> None:
    contract, wanted = change.contract, endpoint.options.event_types
    if not contract.unique_url_per_type:
        return
    for other in change.tenant.endpoints.values():
        if other.pk != endpoint.pk and other.url == endpoint.url:
            theirs = other.options.event_types
            for type in (*contract.event_types, *(wanted or ["*"]), *(theirs or ())):
                if matches(wanted, type) and matches(theirs, type):
                    raise Conflict(
                        "The endpoint {id} already gets {type} at this URL.",
                        field="url",
                        id=other.id,
                        type=type,
                    )


def masked_url(endpoint: Endpoint) -> str:
    """The user name is masked too, as it is often a token."""
    return (
        endpoint.url.replace("://", f"://{MASK}:{MASK}@", 1)
        if endpoint.credentials.basic_auth
        else endpoint.url
    )
