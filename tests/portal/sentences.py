"""Every sentence that the portal can show. `python -m tests.portal.sentences` brings the catalog up to date."""

import ast
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po

import arauto
from arauto import errors
from arauto.delivery import addresses
from arauto.service import access, notices

SOURCE = Path(arauto.__file__).parent
CATALOG = SOURCE / "portal/locales/pt_BR.po"

# Outside the portal's own modules: those whose refusals a page can run into.
REFUSING = """
    contracts/attributes contracts/catalog contracts/endpoints contracts/keyring contracts/patterns contracts/urls
    delivery/urls ledger/directory ledger/filters store/database store/endpoints
    service/access service/changes service/deliveries service/endpoint_rules service/endpoints service/forms
    service/keys service/lookup service/paging service/portal_links service/recovering service/trials
""".split()  # noqa: SIM905
# No form has these fields, so no page can be refused for them.
ABSENT_FIELDS = {"secret", "key_id", "algorithm", "id", "environment", "metadata", "lifetime"}


def refusals(path):
    kinds = {name for name, kind in vars(errors).items() if getattr(kind, "status", None)}
    for call in ast.walk(ast.parse(path.read_text())):
        if isinstance(call, ast.Call) and getattr(call.func, "id", None) in kinds:
            field = next((getattr(k.value, "value", None) for k in call.keywords if k.arg == "field"), None)
            if field not in ABSENT_FIELDS:
                assert isinstance(call.args[0], ast.Constant), f"{path}:{call.lineno} builds its sentence"
                yield call.args[0].value


def sentences():
    """Each is a text, or a (singular, plural)."""
    methods = [("**.py", "python"), ("**.html", "jinja2")]
    found = [
        each[2] for each in extract_from_dir(SOURCE / "portal", methods, {"**.html": {"silent": "false"}})
    ]
    for path in [*sorted((SOURCE / "portal").rglob("*.py")), *(SOURCE / f"{name}.py" for name in REFUSING)]:
        found += refusals(path)
    found += [right.verb for right in (access.READ, access.MANAGE, access.ADMINISTER, notices.MARK)]
    found += [reason for _, reason in addresses._NOT_PUBLIC]
    return list(dict.fromkeys(found))


def catalog():
    with CATALOG.open("rb") as file:
        return read_po(file)


def write(translations):
    fresh = Catalog()
    for id in sentences():
        fresh.add(id, translations.get(id, ("", "") if isinstance(id, tuple) else ""))
    with CATALOG.open("wb") as file:
        file.write(
            b'msgid ""\nmsgstr ""\n"Language: pt_BR\\n"\n"Content-Type: text/plain; charset=utf-8\\n"\n'
            b'"Plural-Forms: nplurals=2; plural=(n != 1);\\n"\n\n'
        )
        write_po(file, fresh, width=0, omit_header=True)


if __name__ == "__main__":
    write({message.id: message.string for message in catalog()})
