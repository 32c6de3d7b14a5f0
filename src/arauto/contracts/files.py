"""Reads contract files and resolves `extends` and `include`."""

import re
import tomllib
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from arauto.contracts.contract import Contract
from arauto.contracts.reader import Key, Mistake, read, suggest
from arauto.contracts.spec import Spec
from arauto.errors import SetupError

BUILT_IN = Path(__file__).parent / "builtin"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class _Layer(NamedTuple):
    path: Path
    table: dict[str, Any]


def load_contracts(directory: Path | None) -> dict[str, Contract]:
    """The built-in contracts and those in `directory`, where a file replaces a built-in one of its name."""
    if directory is not None and not directory.is_dir():
        raise SetupError(f"The contracts folder {directory} does not exist, or is not a folder.")
    shelf = _Shelf(_listing(BUILT_IN), _listing(directory) if directory else {})
    return {name: _build(name, shelf.layers(path)) for name, path in (shelf.built_in | shelf.own).items()}


def load_contract_file(path: Path) -> Contract:
    """Of its neighbours only those that it extends are read, since others need not be contracts."""
    shelf = _Shelf(_listing(BUILT_IN), _listing(path.parent))
    return _build(path.stem, shelf.layers(path))


def _listing(directory: Path) -> dict[str, Path]:
    # Editors and mounted volumes leave hidden files beside the real ones.
    return {path.stem: path for path in sorted(directory.glob("*.toml")) if not path.name.startswith(".")}


class _Shelf:
    def __init__(self, built_in: dict[str, Path], own: dict[str, Path]) -> None:
        self.built_in = built_in
        self.own = own
        self._layers: dict[Path, list[_Layer]] = {}

    def layers(self, path: Path, children: tuple[Path, ...] = ()) -> list[_Layer]:
        """The tables that make up a contract, each overriding those before it."""
        if path not in self._layers:
            table = _parse(path)
            try:
                parent = self._parent(path, table, children)
                names = read(list[str], table.get("include", []), ("include",))
            except Mistake as mistake:
                raise _report(path, mistake) from None
            included = [_Layer(path.parent / name, _parse(path.parent / name)) for name in names]
            for layer in included:
                for key in {"extends", "include"} & layer.table.keys():
                    raise _report(
                        layer.path, Mistake((key,), f"an included file cannot. Move it to {path.name}.")
                    )
            inherited = self.layers(parent, (*children, path)) if parent else []
            self._layers[path] = [*inherited, *included, _Layer(path, table)]
        return self._layers[path]

    def _parent(self, path: Path, table: dict[str, Any], children: tuple[Path, ...]) -> Path | None:
        name = read(str | None, table.get("extends", False), ("extends",))
        if name is None:
            return None
        # A built-in contract never changes because a user's file took the name of its parent.
        built_in_only = path.parent == BUILT_IN or (name == path.stem and name in self.built_in)
        choices = self.built_in if built_in_only else self.built_in | self.own
        if name not in choices:
            raise Mistake(("extends",), f'there is no contract "{name}". {suggest(name, choices)}')
        if choices[name] in (*children, path):
            circle = " → ".join(link.stem for link in (*children, path, choices[name]))
            raise Mistake(("extends",), f"it goes in a circle ({circle}). Extend another contract.")
        return choices[name]


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SetupError(f"{path}: cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path}: not valid TOML in UTF-8: {error}.") from None


def _build(name: str, layers: list[_Layer]) -> Contract:
    if not _NAME.fullmatch(name):
        raise SetupError(f"{layers[-1].path}: name the file with up to 64 letters, digits, - and _.")
    try:
        merged = reduce(_merge, (layer.table for layer in layers))
        return Contract(name, read(Spec, merged), layers[-1].path)
    except Mistake as mistake:
        raise _report(_to_blame(layers, mistake.key), mistake) from None
    except RecursionError:
        raise SetupError(f"{layers[-1].path}: a table or a JSON text is nested too deeply.") from None


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _to_blame(layers: list[_Layer], key: Key) -> Path:
    """The user's last file that holds the most of `key`."""

    def depth(layer: _Layer) -> int:
        node: Any = layer.table
        for reached, part in enumerate(key):
            if not isinstance(node, dict) or part not in node:
                return reached
            node = node[part]
        return len(key)

    own = [layer for layer in layers if BUILT_IN not in layer.path.parents]
    return max((own or layers)[::-1], key=depth).path


def _report(path: Path, mistake: Mistake) -> SetupError:
    def spell(part: str | int) -> str:
        if isinstance(part, int):
            return f"[{part}]"
        return f".{part}" if re.fullmatch(r"[\w-]+", part) else f'."{part}"'

    return SetupError(f"{path}: {''.join(map(spell, mistake.key))[1:]}: {mistake}")
