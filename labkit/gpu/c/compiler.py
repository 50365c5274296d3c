"""`lk.cuda_c`: compile CUDA C with NVRTC.

A kernel is compiled twice. The optimised PTX is what runs, in the tracer and on a GPU. The PTX for
a debugger, from `-G`, tells the names and types of parameters and variables.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import overload

import numpy as np

from labkit.gpu.c.dwarf import DebugInfo
from labkit.gpu.c.includes import own_headers, with_prelude
from labkit.gpu.c.outline import Outline
from labkit.gpu.compiler import DEFAULT_CAPABILITY, Capability, CompileError
from labkit.gpu.nvrtc import has_nvrtc, kernel_from
from labkit.language.c_kernel import CKernel, Parameter, Variables, plain_name
from labkit.language.errors import DeviceError, KernelError
from labkit.tracer import Line
from labkit.tracer.ptx import Assembly, Declaration, initial_bytes, parse

MAX_SOURCE = 200_000  # characters
MAX_ERRORS_SHOWN = 3
FILENAME = "/labkit-source.cu"  # the compiler would put a relative name in the working folder
_FRAME = "__local_depot"  # the symbol of a function's local variables starts so
_PROBE = "labkit_pointer_to_"
_ERROR = re.compile(rf"^(?:{FILENAME}\((\d+)\): |.*?)(?:catastrophic )?error[^:\n]*: (.*)", re.M)
_UNDEFINED = re.compile(r'identifier "(\w+)" is undefined')


@dataclass(frozen=True)
class Build:
    assembly: Assembly
    text: str
    signature: tuple[Parameter, ...]
    variables: dict[str, tuple[str, np.ndarray]]  # by name: the symbol and the first value


@overload
def cuda_c(source: str, name: str | None = None) -> CKernel: ...
@overload
def cuda_c(source: str, name: list[str]) -> list[CKernel]: ...
def cuda_c(source: str, name: str | list[str] | None = None) -> CKernel | list[CKernel]:
    """Compile a kernel in CUDA C, for `lk.launch`, `lk.trace` or `lk.check`. No GPU is needed.

    `name` picks one of several kernels, or gives a template its arguments: `"tiled<16>"`.
    A list of names gives a list of kernels, which share the source's `variables`.
    """
    source = _plain(source)
    outline, variables = Outline(source), Variables()
    names: Sequence[str | None] = name if isinstance(name, list | tuple) else [name]
    kernels = []
    for expression in (_expression(outline, each) for each in names):
        made = build(source, expression)
        for variable, (_, initial) in made.variables.items():
            variables.declare(variable, initial)
        kernels.append(CKernel(source, expression, made.text, made.signature, variables))
    return kernels if isinstance(name, list | tuple) else kernels[0]


@lru_cache(maxsize=256)
def build(source: str, expression: str) -> Build:
    outline = Outline(source)
    text, functions = outline.cut_to(expression)
    entry, ptx = ptx_of(source, expression, DEFAULT_CAPABILITY, "-lineinfo")
    _, debug_ptx = ptx_of(source, expression, DEFAULT_CAPABILITY, "-G")
    info, module = DebugInfo(debug_ptx), parse(debug_ptx)
    declared = [
        (symbol, Declaration(name, kind.dtype.base, kind.dtype.shape))
        for symbol, name, kind in info.variables()
    ]
    shared = re.findall(r"\.shared .* (_ZZ\w+)(?:\[(\d+)\])?;", ptx)
    for label, kind in info.pointees(_PROBE):
        declared += (
            (symbol, Declaration(label, kind.dtype.base, kind.dtype.shape))
            for symbol, size in shared
            if re.search(rf"E{len(label)}{label}(_\d+)?$", symbol)
            if size in ("", str(kind.dtype.itemsize))
        )
    name, written = plain_name(expression), source.split("\n")
    functions = functions or dict.fromkeys(range(1, len(written) + 1), name)
    assembly = Assembly(
        name,
        (ptx,),
        entry,
        {(FILENAME, n): Line(each, n, written[n - 1].rstrip()) for n, each in functions.items()},
        {symbol: each for symbol, each in declared if not symbol.startswith(_FRAME)},
        [each for symbol, each in declared if symbol.startswith(_FRAME) and each.shape],
    )
    slots, typed = module.functions[entry].parameters, info.parameters(entry)
    if len(slots) != len(typed):
        raise KernelError(f"Give each parameter of {name} a name.")
    variables = {}
    for symbol, (variable, dtype, shape) in declared:
        found = module.variables.get(symbol)
        is_own = (
            found and found.space in ("global", "const") and re.search(rf"\b{variable}\b", text)
        )
        if found and is_own and not re.search(r"[(_]", found.initial):  # it holds no addresses
            variables[variable] = symbol, np.frombuffer(initial_bytes(found), dtype).reshape(shape)
    signature = (Parameter(*pair, slot.alignment) for pair, slot in zip(typed, slots, strict=True))
    return Build(assembly, text, tuple(signature), variables)


@lru_cache(maxsize=64)
def assembly_of(
    kernel: CKernel, capability: Capability = DEFAULT_CAPABILITY, optimised: bool = True
) -> Assembly:
    assembly = build(kernel.source, kernel.expression).assembly
    if capability == DEFAULT_CAPABILITY and optimised:
        return assembly
    mode = "-lineinfo" if optimised else "-G"
    return replace(assembly, modules=ptx_of(kernel.source, kernel.expression, capability, mode)[1:])


def contents_of(kernel: CKernel) -> dict[str, np.ndarray]:
    """The arrays that stand for the kernel's variables, by symbol."""
    variables = build(kernel.source, kernel.expression).variables
    return {symbol: kernel.variables[name] for name, (symbol, _) in variables.items()}


@lru_cache(maxsize=64)
def ptx_of(source: str, expression: str, capability: Capability, mode: str) -> tuple[str, str]:
    """The kernel's symbol, and its PTX."""
    if not has_nvrtc():
        raise DeviceError(
            "CUDA C needs NVIDIA's compiler, NVRTC, which is not installed here: "
            "labkit has it on Linux and on x86-64 Windows, but not on macOS or Windows on ARM."
        )
    from cuda.pathfinder import find_nvidia_header_directory

    outline = Outline(source)
    folders = filter(None, map(find_nvidia_header_directory, ("cudart", "cccl")))
    options = ["-arch=compute_{}{}".format(*capability), mode, "-std=c++20", "-default-device"]
    options += ["-brief-diag=true", "-w", *(f"-I{folder}" for folder in folders)]
    text = with_prelude(outline.cut_to(expression)[0], FILENAME)
    if mode == "-G":
        with suppress(KernelError):  # a pointer cannot be declared everywhere
            return kernel_from(_with_probes(text), "prelude.cu", options, expression)
    try:
        entry, ptx = kernel_from(text, "prelude.cu", options, expression)
    except KernelError as error:
        message = _explained(str(error), source, outline, expression)
        raise CompileError(message, str(error)) from None
    # A macro or a template may have made other kernels too.
    others = rf"(?ms)^(?:\.\w+ )?\.entry (?!{re.escape(entry)}\().*?^}}$"
    return entry, re.sub(others, "", ptx) if mode == "-lineinfo" else ptx


def _with_probes(text: str) -> str:
    """The debugging tables leave out a function's shared arrays, but not pointers to them."""

    def probed(statement: re.Match[str]) -> str:
        names = re.findall(r"(\w+)\s*[,;]", re.sub(r"\[[^\]]*\]|<[^<>]*>", "", statement[0]))
        return statement[0] + "".join(f" auto *{_PROBE}{name} = &{name};" for name in names)

    return re.sub(r"\b__shared__\b[^;#]*;", probed, text)


def _plain(source: str) -> str:
    if not isinstance(source, str):
        raise KernelError(
            f"lk.cuda_c takes the source as text, not a {type(source).__name__}. "
            "For a file, pass Path(...).read_text()."
        )
    if len(source) > MAX_SOURCE:
        raise KernelError(f"The source has {len(source):,} characters, over {MAX_SOURCE:,}.")
    source = source.removeprefix("\ufeff").encode(errors="replace").decode()
    return re.sub("[\u00a0\f\v]", " ", re.sub(r"\r\n?", "\n", source))


def _expression(outline: Outline, name: str | None) -> str:
    found = outline.kernels()
    if name is not None:
        if not isinstance(name, str) or not re.fullmatch(r"[\w:]+ *(<[\w:<>, *+-]*>)?", name):
            raise KernelError(f'{name!r} cannot name a kernel. Write "add" or "tiled<16>".')
        return next((each for each in found if name == plain_name(each)), name)
    if not found:
        raise KernelError("The source has no kernel: no function in it is `__global__ void`.")
    if len(found) > 1:
        raise KernelError(
            f"The source has {len(found)} kernels: {', '.join(found)}. "
            f'Pick one with lk.cuda_c(source, "{found[0]}").'
        )
    return found[0]


def _explained(log: str, source: str, outline: Outline, expression: str) -> str:
    """The compiler's first errors, each with its line, and what labkit left out that may matter."""
    name, lines = plain_name(expression), source.split("\n")
    errors = _ERROR.findall(log) or [("", log.strip())]
    if "__nv_name_map" in log and not any(number for number, _ in errors):
        known = outline.kernels()
        if name not in map(plain_name, known):
            return f"The source has no kernel {name}. It has {', '.join(known) or 'none'}."
        return (
            f"{expression} does not name one kernel ({errors[0][1]}). A template needs arguments "
            f'that are written out, as in "{name}<16>" or "{name}<float>".'
        )
    rows = [f"{name} does not compile."]
    for number, reason in ([x for x in errors if x[0]] or errors)[:MAX_ERRORS_SHOWN]:
        if number:
            rows.append(
                f"  line {number}   {''.join(lines[int(number) - 1 : int(number)]).strip()}"
            )
        rows.append(f"    {reason}")
    missing = _UNDEFINED.findall(log)
    if re.search(r"\btexture\s*<", outline.text):
        rows.append("CUDA 12 removed texture references. Pass the data by a pointer.")
    elif host := [word for word in missing if word in outline.host_functions()]:
        rows.append(f"{host[0]} is host code. A kernel can call it once it is marked __device__.")
    elif missing and (headers := own_headers(outline.text)):
        rows.append(
            f"labkit reads no files, so it left out {', '.join(headers)}. "
            "Paste in what the kernel needs from there."
        )
    return "\n".join(rows)
