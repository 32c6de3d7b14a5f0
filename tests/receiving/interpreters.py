"""Runs the code in each contract's guide, as a reader would copy it, in its real interpreter."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

from arauto import guide
from tests.receiving.signing import CONTRACTS

SUFFIXES = {"python": "py", "javascript": "js", "php": "php", "go": "go"}


class Interpreters:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(Path(__file__).parent / "harness", folder, dirs_exist_ok=True)
        for n, (name, contract) in enumerate(CONTRACTS.items()):
            page = guide.render(contract, locale=("en", "pt-BR")[n % 2])
            for block in MarkdownIt().parse(page):
                if block.type == "fence" and block.info in SUFFIXES:
                    self._save(name, block.info, block.content)
        imports = "".join(f'\t{name} "harness/{name}"\n' for name in sorted(CONTRACTS))
        entries = ", ".join(f'"{name}": {name}.Verify' for name in CONTRACTS)
        listing = f"package main\n\nimport (\n{imports})\n\nvar verifiers = map[string]any{{{entries}}}\n"
        (folder / "verifiers.go").write_text(listing)
        (folder / "go.mod").write_text("module harness\n\ngo 1.21\n")
        self.call("go", "build", "-buildvcs=false", "-o", "main", ".")

    def _save(self, name, language, source):
        path = self.folder / f"snippet_{name}.{SUFFIXES[language]}"
        if language == "go":
            path = self.folder / name / "webhook.go"
            path.parent.mkdir()
        # One PHP process loads every contract's functions.
        path.write_text(source.replace("<?php", f"<?php namespace snippet_{name};", 1), encoding="utf-8")

    def call(self, *command, input=""):
        env = os.environ | {"GOTOOLCHAIN": "local", "GOPROXY": "off", "GOFLAGS": "", "CGO_ENABLED": "0"}
        done = subprocess.run(command, cwd=self.folder, input=input, capture_output=True, text=True, env=env)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    def verify(self, language, requests, *more):
        """For each request, the body that the code returned, or None if it refused."""
        command = {
            "python": [sys.executable, "-W", "error", "main.py"],
            "javascript": ["node", "main.js"],
            "php": ["php", "main.php"],
            "go": [self.folder / "main"],
        }[language]
        cases = [_case(request, more) for request in requests]
        return json.loads(self.call(*command, input=json.dumps(cases)))

    def misjudged(self, language, cases, *more):
        """The names of the (name, request, genuine) cases that the code got wrong. `more` are last arguments."""
        results = self.verify(language, [request for _, request, _ in cases], *more)
        return [
            f"{request.contract}: {name}"
            for (name, request, genuine), result in zip(cases, results, strict=True)
            if _alike(result) != (_alike(json.loads(request.body)) if genuine else None)
        ]


def _alike(value):
    """PHP reads an empty object as an empty list."""
    if isinstance(value, dict):
        return {key: _alike(inner) for key, inner in value.items()} or []
    return [_alike(inner) for inner in value] if isinstance(value, list) else value


def _case(request, more):
    contract = CONTRACTS[request.contract]
    arguments = [{request.key_id: request.secret} if request.key_id else request.secret]
    if contract.wire.signs_url:
        arguments.append(request.url)
    if contract.takes_client_key:
        arguments.append(request.client_key)
    arguments += more
    body = base64.b64encode(request.body).decode()
    return {"contract": request.contract, "headers": request.headers, "body": body, "arguments": arguments}
