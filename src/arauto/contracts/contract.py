"""A compiled contract: the one object that the rest of Arauto asks about the wire."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import msgspec

from arauto.contracts.catalog import Catalog, EventType
from arauto.contracts.endpoints import EndpointRules
from arauto.contracts.ids import Ids
from arauto.contracts.keyring import Keyring
from arauto.contracts.keys import Secret
from arauto.contracts.patterns import matches
from arauto.contracts.payloads import one_line, parse
from arauto.contracts.samples import Samples
from arauto.contracts.schedule import Schedule
from arauto.contracts.schemas import Validator
from arauto.contracts.signer import Signer
from arauto.contracts.spec import Order, Spec
from arauto.contracts.values import Message
from arauto.contracts.verifier import Verifier
from arauto.contracts.wire import Wire
from arauto.errors import Invalid

_OPEN_BRACE = ord("{")


class Contract:
    """`spec` is the file as read, after `extends`; `wire` has its compiled templates.

    Most operations are bound methods of the part that does the work, so a call costs no extra step.
    """

    def __init__(self, name: str, spec: Spec, path: Path) -> None:
        self.name = name
        self.title = spec.title or name
        self.path = path
        self.spec = spec
        self.wire = wire = Wire(spec)

        self.timeout = spec.delivery.timeout
        self.first_attempt_after = spec.delivery.first_attempt_after
        self.max_concurrency = spec.delivery.max_concurrency
        self.pending_keeps_url = spec.delivery.after_url_change == "old_url"
        self.resend_new_id = spec.delivery.resend == "new_id"
        self.slows_on_429 = spec.delivery.slow_down_on_429
        self.holds_while_paused = spec.pause.meanwhile == "hold"
        self.response_chars = spec.history.response_chars
        self.history = spec.history.keep
        self.max_data_bytes: int | None = spec.body.max_data
        self.tolerance = spec.receiver.tolerance
        self.signs_authorization = "authorization" in wire.header_names

        self._catalog = catalog = Catalog(spec)
        self.event_types: Mapping[str, EventType] = catalog.types
        self.closed_catalog = catalog.closed
        self.test_event = Samples(spec.test, catalog).test_event
        self.check_attributes = wire.attributes.check
        self.verifier = Verifier(wire, self.tolerance)
        self.verify = self.verifier.verify

        self.derived_ids = bool(spec.id.derived_from)
        # A derived id reads the data that `admit` has just parsed for the schema.
        self._parse = lru_cache(maxsize=1)(parse) if self.derived_ids else parse
        ids = Ids(spec.id, self._parse)
        self.event_id = ids.event_id
        self.fresh_id = ids.fresh_id
        self.check_id = ids.check_id

        schedule = Schedule(spec.delivery, spec.pause)
        self.waits = schedule.waits
        self.first_attempt_at = schedule.first_attempt_at
        self.next_attempt_at = schedule.next_attempt_at
        self.endpoint_backoff = schedule.endpoint_backoff
        self.pause_reason = schedule.pause_reason

        keyring = Keyring(spec.secret, wire.schemes)
        self.secret_readable = spec.secret.readable
        self.allows_overlap = wire.overlaps
        self.allows_activate_at = spec.secret.activate_later
        self.algorithms = keyring.algorithms
        self.new_secret = keyring.new_secret
        self.import_secret = keyring.import_secret
        self.check_signing = keyring.check_signing
        self.shown_secret = keyring.shown_secret
        self.rotate = keyring.rotate

        endpoints = EndpointRules(spec.endpoints, wire, catalog)
        self.operator_only = spec.endpoints.managed_by == "operator"
        self.unique_url_per_type = spec.endpoints.unique_url_per_type
        self.max_headers = spec.endpoints.max_headers
        self.takes_client_key = endpoints.takes_client_key
        self.takes_query_order = endpoints.takes_query_order
        self.check_endpoint = endpoints.check

    def admit(
        self,
        type: str,
        data: bytes | msgspec.Raw,
        attributes: str,
        *,
        max_bytes: int,
        max_depth: int,
        validator: Validator | None = None,
    ) -> bytes:
        """Checks an event and gives its data as it goes on the wire.

        The contract's size limit, if any, replaces `max_bytes`; `validator` replaces the type's schema.
        """
        own_validator = self._catalog.validator(type)
        self.require_attributes(attributes)
        line = one_line(data, max_bytes=self.max_data_bytes or max_bytes, max_depth=max_depth)
        if line[0] != _OPEN_BRACE and self.spec.body.data == "object":
            raise Invalid("The data must be a JSON object.", field="data")
        if validator := validator or own_validator:
            validator.check_parsed(self._parse(line))
        return line

    def require_attributes(self, attributes: str) -> None:
        """Refuses a tenant for which no request could be rendered."""
        if self.spec.tenant:
            self.wire.attributes.values(attributes)

    def bind(
        self, *, url: str, secrets: Sequence[Secret], client_key: str | None, query_order: str | None
    ) -> Signer:
        """`secrets` are newest first."""
        return Signer(self.wire, url, secrets, client_key, query_order)

    def body(self, message: Message, now: int) -> bytes:
        return self.wire.body.format % self.wire.values(message, now)

    def order_of(self, type: str) -> Order | None:
        """How a receiver puts events of this type in order, if it can."""
        return next((order for order in self.spec.receiver.order if matches(order.types, type)), None)
