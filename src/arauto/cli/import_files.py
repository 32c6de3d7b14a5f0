"""Turns the rows of CSV and JSON files into the tenants and endpoints of one import."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from arauto.cli import columns, documents, files, sheets
from arauto.errors import Invalid, Refusal

# Twice the server's default limit on a request, as a file has indentation and columns that are left out.
_MOST_BYTES = 32 * 1024 * 1024

_Row = tuple[int, Mapping[str, Any]]


class Plan:
    def __init__(self, ignored: Iterable[str]) -> None:
        self._ignored = {columns.normal(name) for name in ignored}
        self.tenants: dict[str, dict[str, Any]] = {}
        self.endpoints: list[dict[str, Any]] = []
        # Where each of the above was written, in the same order.
        self._places: dict[str, list[str]] = {"tenants": [], "endpoints": []}
        self.faults: list[str] = []
        self._layouts: dict[tuple[str, ...], list[tuple[str, columns.Column]]] = {}

    def add_file(self, path: Path, encoding: str) -> None:
        try:
            text = files.read_text(path, _MOST_BYTES, encoding)
            if "\0" in text:
                raise files.NotText("{path} is not CSV or JSON in UTF-8. Save it as that.", path=path)
        except files.NotText as error:
            raise Invalid(
                "{cause} Or name its encoding: --encoding cp1252, or utf-16.", cause=error
            ) from None
        if text.lstrip().startswith(("{", "[")):
            rows = _json_rows(documents.objects(text, path, msgspec.Raw), path)
        else:
            rows = sheets.rows(text, path, lambda heading: columns.find(heading, True) is not None)
        for line, cells in rows:
            place = f"{path}, line {line}"
            try:
                layout = self._layout(tuple(cells))
            except Invalid as error:
                raise Invalid("{place}: {cause}", place=place, cause=error) from None
            try:
                self._add(place, cells, layout)
            except ValueError as error:
                self.faults.append(f"{place}: {error}.")

    def name(self, refusal: Refusal) -> str:
        """The server's refusal of a row, under the row's file and line."""
        part, index, *_ = (refusal.field or "").split(".")
        return f"{self._places[part][int(index)]}: {refusal}"

    def _layout(self, headings: tuple[str, ...]) -> list[tuple[str, columns.Column]]:
        if headings not in self._layouts:
            kept = [heading for heading in headings if columns.normal(heading) not in self._ignored]
            with_endpoints = any(columns.find(heading, True) == (False, "url", None) for heading in kept)
            layout: dict[columns.Column, str] = {}
            for heading in kept:
                if (column := columns.find(heading, with_endpoints)) is None:
                    raise columns.unknown(heading)
                if layout.setdefault(column, heading) != heading:
                    raise Invalid("{one} and {other} are the same column.", one=layout[column], other=heading)
            # A whole object first, and then the columns that each add a key to it.
            self._layouts[headings] = [
                (layout[c], c) for c in sorted(layout, key=lambda c: c.key is not None)
            ]
        return self._layouts[headings]

    def _add(self, place: str, cells: Mapping[str, Any], layout: list[tuple[str, columns.Column]]) -> None:
        tenant: dict[str, Any] = {}
        endpoint: dict[str, Any] = {}
        for heading, column in layout:
            if cells[heading] is None or cells[heading] == "":
                continue
            try:
                value = column.read(cells[heading])
            except ValueError as error:
                raise ValueError(f"{heading}: {error}") from None
            fields = tenant if column.of_tenant else endpoint
            if column.key is None:
                fields[column.field] = value
            elif isinstance(whole := fields.setdefault(column.field, {}), dict):
                whole[column.key] = value
        if type(tenant.get("id")) not in (str, int):
            raise ValueError("the row names no tenant")
        tenant["id"] = id = str(tenant["id"])
        self._add_tenant(place, tenant)
        if not endpoint:
            return
        if "url" not in endpoint:
            raise ValueError("the row has an endpoint with no url")
        if not endpoint.get("event_types"):
            raise ValueError("event_types is blank. List the types, or write * for all")
        if endpoint["event_types"] == ["*"]:
            endpoint["event_types"] = None
        self.endpoints.append({"tenant": id, **endpoint})
        self._places["endpoints"].append(place)

    def _add_tenant(self, place: str, tenant: dict[str, Any]) -> None:
        """A tenant's fields may be on each of its rows, or on one."""
        if (known := self.tenants.setdefault(tenant["id"], tenant)) is tenant:
            self._places["tenants"].append(place)
        elif field := _merge(known, tenant):
            raise ValueError(f"an earlier row gives the tenant {tenant['id']} another {field}")


def _merge(known: dict[str, Any], more: dict[str, Any]) -> str | None:
    """The field on which the two disagree, if there is one."""
    for name, value in more.items():
        if isinstance(earlier := known.setdefault(name, value), dict) and isinstance(value, dict):
            if earlier is not value and (inner := _merge(earlier, value)):
                return f"{name}.{inner}"
        elif earlier != value:
            return name
    return None


def _json_rows(objects: Iterable[documents.Placed], path: Path) -> Iterator[_Row]:
    """Flat rows, from flat rows, from the API's own form, or from tenants that each list their endpoints."""
    for each in objects:
        cells = dict(each)
        tenants, endpoints = (_listed(cells, name, each.line, path) for name in ("tenants", "endpoints"))
        if cells:
            yield each.line, cells
        owner = [value for name, value in cells.items() if columns.find(name, False) == (True, "id", None)]
        yield from _json_rows(tenants, path)
        for endpoint in endpoints:
            named = any(columns.find(name, True) == (True, "id", None) for name in endpoint)
            yield endpoint.line, endpoint if named or not owner else {"tenant": owner[0], **endpoint}


def _listed(cells: dict[str, Any], name: str, line: int, path: Path) -> list[documents.Placed]:
    found = cells.pop(next((key for key in cells if columns.normal(key) == name), name), None) or []
    if not (isinstance(found, list) and all(isinstance(each, documents.Placed) for each in found)):
        raise files.refusal_at(path, line, f"{name} must be an array of objects")
    return found
