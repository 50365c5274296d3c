"""Compile a kernel to PTX, and link that to a cubin. Neither step needs a GPU."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

from labkit.gpu.nvrtc import ptx_from
from labkit.language.c_kernel import CKernel, Code, code_of
from labkit.language.config import check_argument_count, check_shared
from labkit.language.definition import Definition, definition_of
from labkit.language.errors import DeviceError, KernelError

Capability = tuple[int, int]
DEFAULT_CAPABILITY = (9, 0)

# Before compute capability 9.0, a tensor-core product in float64 has 8 rows and not 16.
_DOUBLE_MMA = re.compile(
    r"m16n8k4(\S+f64) {(\S+ \S+), (\S+ \S+)}, {(\S+), (\S+)}, (\S+), {(\S+ \S+), (\S+ \S+)};"
)
_DOUBLE_MMA_IN_HALVES = (
    r"m8n8k4\1 {\2}, {\4}, \6, {\7}; mma.sync.aligned.m8n8k4\1 {\3}, {\5}, \6, {\8};"
)


@dataclass(frozen=True)
class Compiled:
    entry: str  # the kernel's symbol
    ptx: str
    cubin: bytes
    registers: int  # per thread
    stack_bytes: int  # per thread: local arrays that are not in registers, and spills
    spill_bytes: int
    shared_bytes: int  # static, per block


class CompileError(KernelError):
    """The compiler refused the kernel. `details` holds its whole message."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details


def has_compiler() -> bool:
    """Whether Numba can compile kernels here. It cannot on macOS or in a browser."""
    return not _obstacle()


def compile_kernel(
    kernel: Any, args: Sequence[Any], capability: Capability = DEFAULT_CAPABILITY
) -> Compiled:
    """Compile for arguments like `args`, each a NumPy value or a type such as `float32[:]`."""
    code = code_of(kernel)
    return link(compile_modules(code, args, capability), code)


def compile_ptx(
    kernel: Any,
    args: Sequence[Any],
    capability: Capability = DEFAULT_CAPABILITY,
    *,
    lineinfo: bool = False,
) -> str:
    """The kernel's PTX. `lineinfo` adds `.loc` lines, which tie instructions to source lines."""
    return compile_modules(kernel, args, capability, lineinfo=lineinfo)[0]


def compile_modules(
    kernel: Any,
    args: Sequence[Any],
    capability: Capability = DEFAULT_CAPABILITY,
    *,
    lineinfo: bool = False,
    optimised: bool = True,
) -> list[str]:
    """The kernel's PTX, and then that of the CUDA C which it calls.

    Numba writes float16 arithmetic and `.reshape` in CUDA C, and `declare_device` can name more.
    """
    if isinstance(kernel, CKernel):
        from labkit.gpu.c.compiler import assembly_of

        return list(assembly_of(kernel, capability).modules)
    if obstacle := _obstacle():
        raise DeviceError(f"Compiling a kernel needs numba-cuda, {obstacle}.")
    from numba import cuda

    from labkit.gpu.numba_names import function_of, type_of

    definition = definition_of(kernel)
    check_argument_count(definition, args)
    types = tuple(map(type_of, args))
    # Numba asks the driver for the capability when it meets a device function, and for its
    # version when it compiles CUDA C.
    card = SimpleNamespace(compute_capability=capability)
    with (
        mock.patch("numba.cuda.dispatcher.get_current_device", return_value=card),
        mock.patch("numba.cuda.cudadrv.nvrtc.Program", _ProgramWithoutDriver),
    ):
        try:
            (ptx, *support), _ = cuda.compile_all(
                function_of(definition, lineinfo=lineinfo),
                types,
                cc=capability,
                device=False,
                abi="numba",
                output="ptx",
                lineinfo=lineinfo,
                opt=optimised,
                fastmath=bool(definition.options.get("fastmath")),
                launch_bounds=definition.options.get("launch_bounds"),
            )
        except Exception as error:  # Numba raises many types, most of them for the user's mistakes
            raise CompileError(_summary(definition, str(error)), str(error)) from error
    if "wgmma." in ptx:  # Hopper's own instructions need a target of their own
        ptx = ptx.replace(".target sm_90\n", ".target sm_90a\n")
    if "barrier.cluster." in ptx:  # so that an ordinary launch runs its blocks in pairs
        ptx = re.sub(r"\.entry [^)]*\)", r"\g<0>\n.explicitcluster\n.reqnctapercluster 2", ptx)
    if capability < (9, 0):  # launches do not start early there, so none need wait
        ptx = re.sub(r"griddepcontrol\.\w+;", "", ptx)
        ptx = _DOUBLE_MMA.sub(_DOUBLE_MMA_IN_HALVES, ptx)
    check_shared(_static_shared_bytes(ptx), 0)
    if re.search(r"\.extern \.func.*nocopy", ptx):  # Numba leaves this file to its launcher
        source = Path(cuda.__file__).with_name("reshape_funcs.cu").read_text(encoding="utf-8")
        options = ["-arch=compute_{}{}".format(*capability), "-rdc=true"]
        support.append(ptx_from(source, "reshape", options))
    return [ptx, *(code for code in support if isinstance(code, str))]


class _ProgramWithoutDriver:
    """Stands in for the `Program` of cuda.core, through which Numba calls NVRTC."""

    def __init__(self, source: str, language: str, options: Any) -> None:
        self._source, self._options = source, options

    def compile(self, target: str, logs: Any) -> str:
        arch = self._options.arch.replace("sm_", "compute_")
        includes = [f"-I{folder}" for folder in self._options.include_path]
        return ptx_from(self._source, "support.cu", [f"-arch={arch}", "-rdc=true", *includes])


def _obstacle() -> str:
    if not all((spec := find_spec(name)) and spec.origin for name in ("numba_cuda", "numba")):
        return "which is not installed here"
    return "which NUMBA_ENABLE_CUDASIM has replaced by a simulator" if is_simulated() else ""


def is_simulated() -> bool:
    """Whether `numba.cuda` is Numba's simulator, or would be if it were imported now."""
    if "numba.cuda" in sys.modules:
        return "numba.cuda.simulator_init" in sys.modules
    return os.environ.get("NUMBA_ENABLE_CUDASIM", "0").strip() not in ("", "0")


def link(modules: Sequence[str], definition: Code) -> Compiled:
    """Link here, since a driver refuses PTX that is newer than itself but accepts the cubin."""
    from cuda.bindings import nvjitlink

    ptx = modules[0]
    target = re.findall(r"\.target (sm_\w+)", ptx)[0]
    # Before CUDA 13, -verbose prints the linker's part of the log on standard error.
    verbose = "-verbose" if nvjitlink.version() >= (13, 0) else "-Xptxas=-v"
    options = [f"-arch={target}", verbose, "-no-cache"]
    if isinstance(definition, Definition) and (limit := definition.options.get("max_registers")):
        options.append(f"-maxrregcount={limit}")
    if isinstance(definition, CKernel):
        # nvcc knows where shared arrays lie, and merges loads from them. A linker must be told.
        modules = [re.sub(r"(?<=\.shared \.align )[1248]\b", "16", text) for text in modules]
    linker = nvjitlink.create(len(options), options)

    def read(what: str) -> bytes:
        buffer = bytearray(getattr(nvjitlink, f"get_{what}_size")(linker))
        getattr(nvjitlink, f"get_{what}")(linker, buffer)
        return bytes(buffer)

    try:
        for source in map(str.encode, modules):
            nvjitlink.add_data(linker, nvjitlink.InputType.PTX, source, len(source), "kernel")
        nvjitlink.complete(linker)
        cubin, log = read("linked_cubin"), read("info_log").decode()
    except nvjitlink.nvJitLinkError as error:
        details = read("error_log").decode().strip("\0\n")
        raise CompileError(_why_unlinked(definition.name, target, details), details) from error
    finally:
        nvjitlink.destroy(linker)

    def most(pattern: str) -> int:
        return max(map(int, re.findall(pattern, log)), default=0)

    return Compiled(
        re.findall(r"\.entry (\w+)", ptx)[0],
        ptx,
        cubin,
        most(r"[Uu]sed (\d+) registers"),
        most(r"(\d+) (?:bytes )?stack"),
        most(r"(\d+) bytes spill stores"),
        _static_shared_bytes(ptx),
    )


def _why_unlinked(name: str, target: str, log: str) -> str:
    needed = max(map(int, re.findall(r"requires \.target sm_(\d+) or higher", log)), default=0)
    if not needed:
        return f"{name} cannot be linked: " + log.partition("\n")[0]
    present = int(re.sub(r"\D", "", target))
    return (
        f"{name} needs compute capability {needed / 10}, and this card has {present / 10}. "
        "It can still be checked, traced and predicted."
    )


def _static_shared_bytes(ptx: str) -> int:
    arrays = re.findall(r"\.shared \.align \d+ \.[a-z](\d+) [\w$]+(?:\[(\d+)\])?;", ptx)
    return sum(int(bits) // 8 * int(length or 1) for bits, length in arrays)


def _summary(definition: Definition, message: str) -> str:
    """The line of Numba's message that says what is wrong, and where in the source it is."""
    message = re.sub(r"\x1b\[[0-9;]*m", "", message)
    lines = [line.strip() for line in message.splitlines()]
    reasons = [line for line in lines if line and not line.startswith("Failed in")]
    reason = reasons[0] if reasons else "no reason given"
    if reason.startswith("No implementation") and (call := re.search(r">>> (.*)", message)):
        reason = f"there is no {call[1]}"
    own_file = re.escape(Path(definition.filename).name)  # other lines are in Numba's own files
    place = re.search(rf'File ".*{own_file}", line ([1-9]\d*)', message)
    where = f" at line {place[1]}" if place else ""
    return f"Numba cannot compile {definition.name}{where}: {reason.rstrip('.')}."
