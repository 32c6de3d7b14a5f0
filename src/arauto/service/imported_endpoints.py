"""One tenant's endpoints in an import: which endpoint a row means, and bringing it in line with the row."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace as changed

from msgspec.structs import replace

from arauto import views
from arauto.delivery.urls import parse_url
from arauto.errors import Conflict, Invalid, Refusal
from arauto.service import endpoints
from arauto.service.changes import Change
from arauto.service.endpoint_rules import edited
from arauto.service.forms import EndpointChange, EndpointForm
from arauto.store.records import Endpoint


def _as_set(event_types: list[str] | None) -> set[str]:
    return {"*"} if event_types is None else set(event_types)


class Batch:
    def __init__(self, change: Change, forms: Iterable[EndpointForm], new_secrets: bool) -> None:
        # A copy of our own, kept current so that each row is checked against those before it.
        self._endpoints = dict(change.tenant.endpoints)
        self._change = changed(change, tenant=replace(change.tenant, endpoints=self._endpoints))
        self._new_secrets = new_secrets
        # Checked, and for the caller to store. An edited one is (before, after, the fields that its row gave).
        self.new: list[Endpoint] = []
        self.edited: list[tuple[Endpoint, Endpoint, list[str]]] = []
        # For the caller to pause or resume. They have their edits, and still their old state.
        self.to_pause: list[Endpoint] = []
        self.to_resume: list[Endpoint] = []
        self._taken: set[int] = set()
        self._unmentioned = dict(self._endpoints)
        for form in forms if self._endpoints else ():
            with suppress(Refusal):
                for endpoint in self._meant_by(form):
                    self._unmentioned.pop(endpoint.pk, None)

    def take(self, form: EndpointForm) -> views.ImportedEndpoint:
        change, found = self._change, self._meant_by(form)
        if any(endpoint.pk in self._taken for endpoint in found):
            raise Invalid("An earlier row has the same endpoint.", field="url" if form.id is None else "id")
        if len(found) > 1:
            raise Conflict("Several endpoints have this URL and these event types. Give an id.", field="id")
        outcome: views.Outcome
        if found:
            endpoint = self._update(found[0], form)
            outcome = "unchanged" if endpoint == found[0] else "changed"
        else:
            endpoint, outcome = self._draft(form), "created"
        self._endpoints[endpoint.pk] = endpoint
        self._taken.add(endpoint.pk)
        secret = endpoint.credentials.secrets[0]
        made = change.contract.shown_secret(secret) if not found and form.secret is None else None
        return views.ImportedEndpoint(
            change.tenant.id, endpoint.id, endpoint.url, outcome, made, secret.key_id
        )

    def _url_of(self, form: EndpointForm) -> str:
        node = self._change.node
        return parse_url(form.url, node.policy, max_length=node.settings.max_url_length).url

    def _meant_by(self, form: EndpointForm) -> list[Endpoint]:
        if form.id is not None or not self._endpoints:
            return [each for each in self._endpoints.values() if each.id == form.id]
        url, types = self._url_of(form), _as_set(form.event_types)
        return [
            each
            for each in self._endpoints.values()
            if each.url == url and _as_set(each.options.event_types) == types
        ]

    def _draft(self, form: EndpointForm) -> Endpoint:
        if form.id is None and not self._change.contract.unique_url_per_type:
            for other in self._unmentioned.values():
                # Adding it could send each event twice, and changing the other could stop events.
                if other.url == self._url_of(form):
                    raise Conflict(
                        "The endpoint {id} has this URL with other event types. "
                        "Give its id to change it, or a new id to add another.",
                        field="id",
                        id=other.id,
                    )
        if form.secret is None and not self._new_secrets:
            raise Invalid(
                "There is no secret. Give the one that the receiver has, or ask for new secrets.",
                field="secret",
            )
        # A key that no stored endpoint has, until it is stored.
        self.new.append(replace(endpoints.drafted(self._change, form), pk=-1 - len(self.new)))
        return self.new[-1]

    def _update(self, before: Endpoint, form: EndpointForm) -> Endpoint:
        change = self._change
        if form.secret is not None:
            given = change.contract.import_secret(form.secret, form.key_id)
            if (given.value, given.key_id) not in [(s.value, s.key_id) for s in before.credentials.secrets]:
                # An old file must not undo a rotation.
                raise Conflict(
                    "The endpoint {id} has another secret. Leave the secret out, or rotate to this one first.",
                    field="secret",
                    id=before.id,
                )
        fields = {name: value for name, value in form.given().items() if name in EndpointChange.model_fields}
        after = edited(change, before, EndpointChange.model_construct(**fields))
        if after != before:
            self.edited.append((before, after, sorted(fields)))
        if form.state is None or form.state == before.state:
            return after
        (self.to_pause if form.state == "paused" else self.to_resume).append(after)
        return replace(after, state=form.state)
