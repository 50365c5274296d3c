"""Check a kernel with no GPU: trace it at every size, judge how it works, and compile it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from labkit import tracer
from labkit.devices.tracer import run_in_tracer
from labkit.exercises.budget_check import spending, unmet
from labkit.exercises.cases import Case, Trial, Values
from labkit.exercises.declarations import Computation, KernelExercise, call_with
from labkit.exercises.result import Result, Stage, Status, describe, failure
from labkit.exercises.sharing_rules import breach_in
from labkit.exercises.verdicts import failure_of
from labkit.gpu.c.compiler import cuda_c
from labkit.gpu.compiler import compile_ptx, has_compiler
from labkit.language.c_kernel import CKernel, Code
from labkit.language.config import parse_config
from labkit.language.errors import KernelError, LaunchError
from labkit.language.fingerprint import fingerprint
from labkit.tracer.machine.state import Disabled

MAX_WORK = 2_000_000  # for one size, in the tracer's units; an endless loop ends here
REMARKED_HINTS = {"float64", "early-return"}  # the tracer's others are a matter for budgets

_compiles: set[tuple[Computation, str]] = set()  # by fingerprint: compiling is the slow part


def check_kernel(exercise: KernelExercise, definition: Code, seed: int) -> Result:
    if (result := wrong_signature(exercise, definition, seed, exercise.constants)) is not None:
        return result
    try:
        trials = list(trials_of(exercise, definition, seed))
        if (wrong := _wrong(exercise, definition, trials, seed)) is not None:
            return wrong
    except (KernelError, LaunchError) as error:
        return failure(exercise, "unsupported", "the kernel cannot run", str(error))

    report = trials[-1].report
    assert report is not None
    result = _unshared(exercise, trials[-1])
    if result is None:
        result = unmet(exercise, definition, trials, partial(_fails_without, definition))
    if result is None:
        result = compile_failure(exercise, definition, [*trials[-1].after.values()])
    if result is None:
        result = _success(exercise, trials)
    notes = remarks_on(report, result.mistake)
    stage = Stage.COMPLETE if result.passed else Stage.NO_FAULT
    return replace(result, report=report, notes=notes, stage=stage)


def wrong_signature(
    exercise: Computation, code: Code, seed: int, not_passed: Sequence[str] = ()
) -> Result | None:
    declared = Case(exercise, exercise.sizes[0], seed).declared
    wanted = [name for name in declared if name not in not_passed]
    if len(code.parameters) == len(wanted):
        return None
    given = ", ".join(code.parameters)
    return failure(exercise, "signature", f"it must take ({', '.join(wanted)}), not ({given})")


def remarks_on(report: tracer.Report, said: str | None = None) -> tuple[str, ...]:
    return tuple(_remark(hint) for hint in report.hints if hint.kind in REMARKED_HINTS - {said})


def trials_of(exercise: KernelExercise, definition: Code, seed: int) -> Iterator[Trial]:
    """One for each size, up to the first that the kernel does not finish."""
    for size in exercise.sizes:
        case = Case(exercise, size, seed)
        try:
            trial = trace_case(definition, case, detailed=size in exercise.counted_sizes)
        except tracer.TooLarge:
            return
        yield trial
        if trial.is_endless:
            return


def scaled_trials(exercise: KernelExercise, definition: Code, seed: int) -> Iterator[Trial]:
    """One for each scale, at the second size: the smallest that is not degenerate."""
    for scale in exercise.scales:
        yield trace_case(definition, Case(exercise, exercise.sizes[:2][-1], seed, scale=scale))


def launch_of(case: Case) -> tuple[Any, ...]:
    assert isinstance(case.exercise, KernelExercise)
    return call_with(case.exercise.launch, {**case.size, **case.inputs})


def ready_to_launch(kernel: Code, case: Case, arguments: Values) -> tuple[Code, tuple[Any, ...]]:
    """The kernel and its arguments. C gets fresh variables, with the exercise's constants set."""
    assert isinstance(case.exercise, KernelExercise)
    constants = case.exercise.constants
    if isinstance(kernel, CKernel):
        kernel = cuda_c(kernel.source, kernel.expression)
        for name in constants:
            kernel.variables[name] = arguments[name]
    return kernel, tuple(value for name, value in arguments.items() if name not in constants)


def trace_case(
    definition: Code,
    case: Case,
    max_work: int = MAX_WORK,
    detailed: bool = False,
    disabled: Disabled | None = None,
) -> Trial:
    """A detailed trace is slower. It notes each thread's work, and keeps a block for the views."""
    arguments = case.arguments()
    kernel, args = ready_to_launch(definition, case, arguments)
    report = run_in_tracer(
        kernel,
        parse_config(launch_of(case)),
        args,
        may_compile=False,
        keep_block=0 if detailed else None,
        sharing=detailed,
        disabled=disabled,
        progress=False,
        max_work=max_work,
    )
    return Trial(case, arguments, report)


def _fails_without(definition: Code, case: Case, disabled: Disabled) -> bool:
    needs_sharing = disabled.counter == "shared_bytes_exchanged"
    try:
        return trace_case(definition, case, detailed=needs_sharing, disabled=disabled).failed
    except tracer.TooLarge:
        return True


def _wrong(
    exercise: KernelExercise, definition: Code, trials: Sequence[Trial], seed: int
) -> Result | None:
    """A wrong output, a fault, or a size that the kernel is too slow for."""
    run = partial(trace_case, definition, detailed=True)
    result = failure_of(trials, run)
    if len(trials) < len(exercise.sizes) or trials[-1].is_endless:
        return _too_slow(exercise, definition, trials) if result is None else result
    if any(trial.wrong_output for trial in trials):
        return result
    off_scale = [one for one in scaled_trials(exercise, definition, seed) if one.wrong_output]
    if result is not None:
        return replace(result, stage=Stage.NONE if off_scale else Stage.RIGHT_NUMBERS)
    if (result := failure_of(off_scale[:1], run)) is None:
        return None
    near = f"{off_scale[0].case.scale:.0e}"
    summary = f"it is right on inputs near 1 in magnitude, but not on inputs near {near}"
    advice = "Does a constant or a cast in the kernel assume how large the values are?"
    return replace(result, mistake="scale", summary=summary, details=advice)


def _too_slow(exercise: KernelExercise, definition: Code, trials: Sequence[Trial]) -> Result:
    """The largest size that did finish may show why the next did not."""
    if trials:
        shown = trace_case(definition, trials[-1].case, detailed=True)
        if (result := _unshared(exercise, shown)) is not None:
            return replace(result, report=shown.report)
    size = exercise.sizes[len(trials)]
    summary = "it takes too many steps or too much memory to be checked"
    advice = "Does a thread loop over more than its own part, or keep a very large array?"
    return replace(failure(exercise, "too-slow", summary, advice), size=size)


def _unshared(exercise: KernelExercise, trial: Trial) -> Result | None:
    assert trial.report is not None
    if not exercise.shared_out or (breach := breach_in(trial.report)) is None:
        return None
    details = f"Seen at {describe(trial.case.size)}.\n{breach.advice}"
    return failure(exercise, breach.kind, f"the numbers are right, but {breach.summary}", details)


def compile_failure(exercise: Computation, definition: Code, args: Sequence[Any]) -> Result | None:
    key = (exercise, fingerprint(definition))
    if has_compiler() and not isinstance(definition, CKernel) and key not in _compiles:
        try:
            compile_ptx(definition, args)
        except (KernelError, LaunchError) as error:
            summary = "the numbers are right in the tracer, but a GPU could not run it"
            return failure(exercise, "compile-error", summary, str(error))
        _compiles.add(key)
    return None


def _success(exercise: KernelExercise, trials: Sequence[Trial]) -> Result:
    right = f"Right on {len(trials)} shapes of random input, with no fault."
    details = f"{right}\n{spending(exercise, trials)}".rstrip()
    return Result(exercise, Status.PASSED, "passed", details)


def _remark(hint: tracer.Hint) -> str:
    line = hint.sites[0].line
    function = f" of {line.function}" * (line.function != hint.kernel)
    return f"Line {line.number}{function}: {hint.summary}. {hint.advice}"
