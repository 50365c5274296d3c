"""Trace a kernel from its PTX, without blaming it for loads that only the compiler makes.

An optimiser may read shared or local memory where the source does not: it moves a load out of its
branch, or widens three loads into a vector of four, and then ignores the extra values. Such a load
can look like a race or a read of unwritten memory. A fault on a line that may have one is therefore
looked for again in the kernel compiled with no optimisation, and stands only if it is found there.
"""

from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from typing import Any

from labkit.gpu.assemblies import program_of
from labkit.language.c_kernel import Code
from labkit.language.config import LaunchConfig
from labkit.language.errors import LabkitError
from labkit.tracer import FAULT_KINDS, MAX_WORK, Fault, Report, run_program
from labkit.tracer.ptx import PtxProgram

SLOWDOWN = 10  # the most that the second run may cost, against the limit of the first


def run_compiled(code: Code, config: LaunchConfig, args: Sequence[Any], **options: Any) -> Report:
    program = program_of(code, args)
    written = [x for allocation, x in program.arguments if allocation.actions - {"load"}]
    before = [array.copy() for array in written] if program.steps.speculative else []
    report = run_program(program, config, **options)
    if not (doubted := [fault for fault in report.faults if _is_in_doubt(fault, program)]):
        return report

    after, limit = [array.copy() for array in written], options.get("max_work", MAX_WORK)
    try:
        _fill(written, before)
        with redirect_stdout(StringIO()):
            plain = program_of(code, args, optimised=False)
            slower: dict[str, Any] = {"progress": False, "max_work": SLOWDOWN * limit}
            again = run_program(plain, config, **options | slower).faults
    except LabkitError:  # it is too large to trace in that form
        return report
    finally:
        _fill(written, after)
    kinds = {fault.kind for fault in doubted}
    found = [fault for fault in again if fault.kind in kinds]
    if any(fault.array == "the local array" for fault in found):  # the first run knows its name
        return report
    faults = [fault for fault in report.faults if fault.kind not in kinds] + found
    return replace(report, faults=sorted(faults, key=lambda fault: FAULT_KINDS.index(fault.kind)))


def _is_in_doubt(fault: Fault, program: PtxProgram) -> bool:
    """A barrier is blamed for a read of unwritten memory if some thread has returned before it."""
    is_about_a_read = fault.kind in ("race", "uninitialised", "barrier-divergence")
    return is_about_a_read and any(site.line in program.steps.speculative for site in fault.sites)


def _fill(arrays: Sequence[Any], values: Sequence[Any]) -> None:
    for array, value in zip(arrays, values, strict=True):
        array[...] = value
