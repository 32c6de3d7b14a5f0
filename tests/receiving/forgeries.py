"""A genuine request, and the changes to it that every verifier must notice."""

import json
import re
from dataclasses import replace

from tests.receiving.signing import CONTRACTS


def variations(request):
    """Each is a name, a request, and whether it is genuine."""
    contract = CONTRACTS[request.contract]
    yield "as sent", request, True
    yield "upper case", replace(request, headers={k.upper(): v for k, v in request.headers.items()}), True
    yield "one more space", replace(request, body=request.body + b" "), False
    yield "re-serialised", replace(request, body=json.dumps(json.loads(request.body)).encode()), False
    yield "another field", replace(request, body=request.body[:-1] + b',"x":1}'), False
    yield "not JSON", replace(request, body=b"\xff{"), False
    algorithm = "ed25519" if request.secret.startswith("whpk_") else None
    stranger = contract.shown_secret(contract.new_secret(0, algorithm))
    yield "another secret", replace(request, secret=stranger), False
    yield "empty secret", replace(request, secret=""), False
    if request.key_id:
        yield "another key id", replace(request, key_id="other"), False
    if contract.wire.signs_url:
        yield "another URL", replace(request, url=request.url.replace("?", "x?") + "x"), False
    if request.client_key:
        yield "another client key", replace(request, client_key="other"), False
        yield "client key unused", replace(request, client_key=None), True
    headers = {name.lower(): value for name, value in request.headers.items()}
    for scheme in contract.wire.schemes.values():
        name = scheme.spec.header
        value = headers[name.lower()]
        junk = {
            "missing": None,
            "empty": "",
            "junk": "ação, =;",
            "no signature": re.sub(r"[A-Za-z0-9+/]{26,}=*", "", value),
            "short signature": re.sub(r"[A-Za-z0-9+/]{26,}=*", lambda found: found[0][:8], value),
            "accented signature": re.sub(r"[A-Za-z0-9+/]{26,}=*", lambda found: "é" * len(found[0]), value),
        }
        for how, text in junk.items():
            yield f"{name} {how}", request.with_header(name, text), False
    for name, value in headers.items():
        if later := re.search(r"(?<![0-9A-Za-z])1[0-9]{9}(?=[0-9]{3}$|$|[,;])", value):
            moved = value.replace(later[0], str(int(later[0]) + 1))
            # Svix repeats the time in a second header, and one copy is enough to verify with.
            if name != "svix-timestamp":
                yield f"{name} a second later", request.with_header(name, moved), False
