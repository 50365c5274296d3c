"""What decides a kernel's PTX: its own source, and the lowerings of the intrinsics that it uses."""

import ast
from collections.abc import Iterator
from functools import cache, lru_cache

from labkit.language.definition import Definition
from labkit.language.fingerprint import fingerprint, fingerprint_syntax
from labkit.language.symbols import Symbol
from labkit.resources import module_file

_LOWERINGS = "labkit.gpu.lowerings."


@lru_cache(maxsize=1024)
def identity_of(definition: Definition) -> tuple[str, list[str]]:
    modules = {symbol.__module__.rpartition(".")[2] for symbol in _symbols_in(definition)}
    lowerings = {each for module in modules for each in _lowerings(_LOWERINGS + module)}
    return fingerprint(definition), sorted(lowerings)


def _symbols_in(definition: Definition) -> Iterator[Symbol]:
    for value in definition.names.values():
        if isinstance(value, Definition):
            yield from _symbols_in(value)
        elif isinstance(value, Symbol):
            yield value


@cache
def _lowerings(module: str) -> list[str]:
    """A hash of the module's code, less its imports, and of each lowering that it imports."""
    if not (path := module_file(module)):  # Numba lowers `cuda`'s own names
        return []
    body = ast.parse(path.read_bytes()).body
    imported = [node.module or "" for node in body if isinstance(node, ast.ImportFrom)]
    code = [node for node in body if not isinstance(node, ast.Import | ast.ImportFrom)]
    return [
        fingerprint_syntax(ast.Module(code, [])),
        *(each for name in imported if name.startswith(_LOWERINGS) for each in _lowerings(name)),
    ]
