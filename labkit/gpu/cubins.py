"""Spare labkit's own kernels the compiler: use a cubin that is shipped, or one kept on disk."""

import ast
import gc
import hashlib
import json
import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_LZMA, ZipFile, ZipInfo

from platformdirs import user_cache_path

from labkit.files import write_whole
from labkit.gpu.compiler import Capability, Compiled, compile_kernel
from labkit.gpu.identity import identity_of
from labkit.language.c_kernel import CKernel, Code
from labkit.language.definition import Definition
from labkit.language.fingerprint import digest_of, fingerprint_syntax
from labkit.resources import data_dir

SHIPPED = data_dir() / "cubins.zip"

_PACKAGE = Path(__file__).parents[1]

Request = tuple[Definition, Sequence[Any], Capability]  # a kernel, its arguments' types, and a card


def cached_compile(definition: Code, types: Sequence[Any], card: Capability) -> Compiled:
    # A fingerprint does not see inside an intrinsic, so other people's kernels always compile.
    if isinstance(definition, CKernel) or not Path(definition.filename).is_relative_to(_PACKAGE):
        return compile_kernel(definition, types, card)
    if compiled := shipped(definition, types, card):
        return compiled

    path = user_cache_path("labkit") / f"{_name(definition, types, card)}-{_toolchain()}"
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return pickle.loads(stored[32:])

    with _collector_paused():
        compiled = compile_kernel(definition, types, card)
    with suppress(OSError):  # without a writable cache, compile again next time
        body = pickle.dumps(compiled)
        write_whole(path, hashlib.sha256(body).digest() + body)
    return compiled


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Numba's start makes a great many lasting objects, which the collector would visit often."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def shipped(definition: Definition, types: Sequence[Any], card: Capability) -> Compiled | None:
    """The cubin that was built from just this source, if there is one."""
    with suppress(OSError, KeyError), ZipFile(SHIPPED) as archive:
        name = _name(definition, types, card)
        facts = json.loads(archive.read(f"{name}.json"))
        return Compiled(cubin=archive.read(f"{name}.cubin"), **facts)
    return None


def ship(requests: Iterable[Request]) -> None:
    """Replace the shipped cubins with these."""
    compiled = {_name(*request): compile_kernel(*request) for request in requests}
    with ZipFile(SHIPPED, "w") as archive:
        for name, one in sorted(compiled.items()):
            facts = {key: value for key, value in vars(one).items() if key != "cubin"}
            archive.writestr(ZipInfo(f"{name}.json"), json.dumps(facts), ZIP_LZMA)
            archive.writestr(ZipInfo(f"{name}.cubin"), one.cubin, ZIP_LZMA)


def _name(definition: Definition, types: Sequence[Any], card: Capability) -> str:
    """Any driver of one major version of CUDA loads a cubin, whichever compiler made it."""
    from cuda.bindings import nvjitlink

    source = identity_of(definition), _compiling_code(), [str(kind) for kind in types]
    return f"{definition.name}-{digest_of([source, card, nvjitlink.version()[0]])}"


@cache
def _compiling_code() -> list[str]:
    paths = (_PACKAGE / "gpu" / name for name in ("compiler.py", "numba_names.py"))
    return [fingerprint_syntax(ast.parse(path.read_bytes())) for path in paths]


@cache
def _toolchain() -> str:
    """What else could change a cubin that is made here."""
    from cuda.bindings import nvjitlink

    sources = sorted(
        path for floor in ("gpu", "language") for path in (_PACKAGE / floor).rglob("*.py")
    )
    parts = (
        hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest(),
        version("numba"),
        version("numba-cuda"),
        nvjitlink.version(),
        sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_")),
    )
    return digest_of(parts)
