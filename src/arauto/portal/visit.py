"""One request for a page, and the ways to answer it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from arauto import views
from arauto.contracts import Contract, EventType
from arauto.errors import Refusal
from arauto.portal import explanations, labels
from arauto.portal.branding import Brand
from arauto.portal.wording import Wording
from arauto.service.access import Caller
from arauto.service.node import Node

Page = Callable[["Visit"], Awaitable[Response]]


@dataclass
class Visit:
    request: Request
    node: Node
    brand: Brand
    templates: Environment
    area: str
    words: Wording
    token: str
    form: FormData = field(default_factory=FormData)
    # What every template of the area is given.
    shared: dict[str, Any] = field(default_factory=dict)
    caller: Caller = field(init=False)
    # In the portal only.
    tenant: views.Tenant = field(init=False)
    contract: Contract = field(init=False)
    catalog: dict[str, EventType] = field(init=False)

    @property
    def on_tenant(self) -> tuple[Node, Caller, str]:
        """The arguments that a tenant's operations start with."""
        return self.node, self.caller, self.tenant.id

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    @property
    def posted(self) -> bool:
        return self.request.method == "POST"

    def asked(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()[:512]

    def typed(self, name: str) -> str:
        return str(self.form.get(name, "")).strip()

    def url(self, *steps: str, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return self._path(self.area, *steps) + (given and f"?{given}")

    def render(self, template: str, *, refused: Refusal | None = None, **values: Any) -> Response:
        words = self.words
        context = {
            "_": words.gettext,
            "ngettext": words.ngettext,
            "words": words,
            "url": self.url,
            "asked": self.asked,
            "brand": self.brand,
            "area": self.area,
            "labels": labels,
            "explain": lambda attempt: explanations.explain(words, attempt),
            "error": refused and words.refusal(refused),
            "error_field": refused and (refused.field or "").partition(".")[0],
        }
        page = self.templates.get_template(f"{template}.html").render(context | self.shared | values)
        return HTMLResponse(page, refused.status if refused else 200)

    def redirect(self, *steps: str, **query: object) -> Response:
        return Response(status_code=303, headers={"Location": self.url(*steps, **query)})

    def open(self, area: str, token: str, *steps: str) -> Response:
        """Has the browser load a link. A redirect would not do: `fetch` hides its fragment."""
        return Response(status_code=204, headers={"Arauto-Open": f"{self._path(area, *steps)}#{token}"})

    def _path(self, *steps: str) -> str:
        area, *rest = (quote(step, safe="") for step in steps)
        return f"{self.brand.root}/{area}/{'/'.join(rest)}"


class Pages:
    def __init__(self) -> None:
        self.routes: list[tuple[str, list[str], Page]] = []

    def on[P: Page](self, methods: str, path: str) -> Callable[[P], P]:
        def register(page: P) -> P:
            self.routes.append((path, methods.split(), page))
            return page

        return register
