"""Hold the trace of a kernel that is right to its exercise's requirements and budgets.

Only what the result depends on counts towards a requirement. To find that out, the kernel is traced
again with the operation disabled: if it is still right, with no fault, it did not need it.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from labkit.exercises.cases import Case, Trial
from labkit.exercises.declarations import Budget, KernelExercise, Requirement, Size, call_with
from labkit.exercises.reading.imports import is_the_courses
from labkit.exercises.result import Result, describe, failure
from labkit.language.c_kernel import CKernel, Code
from labkit.language.definition import functions_of
from labkit.tracer import Counts, Line, Report
from labkit.tracer.machine.state import CAN_BE_DISABLED, Disabled

FailsWithout = Callable[[Case, Disabled], bool]
Call = tuple[Line, ...]  # a key of `Report.calls`

SHOWN_SHARE = 0.1  # a line that counts less than this share of the total is not listed


def unmet(
    exercise: KernelExercise, kernel: Code, trials: Sequence[Trial], fails_without: FailsWithout
) -> Result | None:
    """The first rule that is broken. Those on one thread come last, as they say the least."""
    rules: list[Budget | Requirement] = [*exercise.budgets, *exercise.requirements]
    for rule in sorted(rules, key=lambda rule: rule.count.endswith("in_one_thread")):
        size, report = _counted_on(rule, trials)
        if isinstance(rule, Budget):
            if _count(rule, report) > _amount(rule.at_most, size):
                summary = f"the numbers are right, but it takes {_spending(rule, size, report)}"
                lines = [
                    f"Counted at {describe(size)}.",
                    *_blame(rule, kernel, report),
                    rule.advice,
                ]
                return failure(exercise, rule.mistake, summary, "\n".join(lines))
            continue
        count, least = _count(rule, report), _amount(rule.at_least, size)
        counted = f"At {describe(size)} it has {_counted(rule, report)}"
        if count >= least > 0 and rule.count in CAN_BE_DISABLED:
            count = _needed(rule, least, report, trials, fails_without)
            counted += f", but its result depends on {count:,} of them"
        if count < least:
            summary = "the numbers are right, but it does not use what this exercise is about"
            details = f"{counted}. It needs at least {least:,}.\n{rule.advice}"
            return failure(exercise, "requirement", summary, details)
    return None


def _needed(
    rule: Requirement,
    enough: int,
    report: Report,
    trials: Sequence[Trial],
    fails_without: FailsWithout,
) -> int:
    """How much of the count the result depends on, looking no further than `enough`."""
    is_by_call = hasattr(Counts, rule.count)  # an exchange is counted only for the whole launch

    def makers(report: Report | None) -> Counter[Call]:
        counter = rule.count if is_by_call else "shared_load_bytes"
        calls = report.calls.items() if report else ()
        return +Counter({call: getattr(counts, counter) for call, counts in calls})

    @cache
    def are_needed(calls: frozenset[Call]) -> bool:
        cases = (trial.case for trial in trials if not calls.isdisjoint(makers(trial.report)))
        return any(fails_without(case, Disabled(rule.count, calls)) for case in cases)

    if not are_needed(frozenset(makers(report))):  # as when one shuffle undoes another
        return 0
    if not is_by_call:
        return _count(rule, report)
    needed, idle = 0, frozenset[Call]()
    for call, amount in makers(report).most_common():
        if not are_needed(idle | {call}):
            idle |= {call}  # it stays disabled, since either of two barriers may be enough
        elif (needed := needed + amount) >= enough:
            break
    return needed


def spending(exercise: KernelExercise, trials: Sequence[Trial]) -> str:
    """A sentence on the budgets that count the whole launch at the last size, or "" if none do."""
    spent = [
        _spending(budget, *_counted_on(budget, trials))
        for budget in exercise.budgets
        if budget.size is None and hasattr(Counts, budget.count)
    ]
    return f"At {describe(trials[-1].case.size)} it takes {'; '.join(spent)}." if spent else ""


def _counted_on(rule: Budget | Requirement, trials: Sequence[Trial]) -> tuple[Size, Report]:
    trial = next(one for one in reversed(trials) if rule.size in (None, one.case.size))
    assert trial.report is not None
    return trial.case.size, trial.report


def _amount(amount: int | Callable[..., float], size: Size) -> int:
    return int(call_with(amount, size) if callable(amount) else amount)


def _count(rule: Budget | Requirement, report: Report) -> int:
    holders = (report.totals, report, report.sharing)
    return next(getattr(one, rule.count) for one in holders if hasattr(one, rule.count))


def _counted(rule: Budget | Requirement, report: Report) -> str:
    return f"{_count(rule, report):,} {rule.count.replace('_', ' ')}"


def _spending(budget: Budget, size: Size, report: Report) -> str:
    return f"{_counted(budget, report)} against a budget of {_amount(budget.at_most, size):,}"


def _blame(budget: Budget, kernel: Code, report: Report) -> list[str]:
    """The kernel's lines that spend much. What labkit's helpers spend goes to their caller."""
    parts = [] if isinstance(kernel, CKernel) else functions_of(kernel)
    labkits = {part.name for part in parts if is_the_courses(part)}
    shares: Counter[tuple[Line, Line]] = Counter()
    for lines, counts in report.calls.items():
        own = [line for line in lines if line.function not in labkits] or lines
        shares[lines[0], own[-1]] += getattr(counts, budget.count, 0)
    least = min(SHOWN_SHARE * shares.total(), max(shares.values(), default=0))
    return [
        f"  line {line.number}   {line.text.strip()}   takes {share:,}"
        + f", in line {inner.number} of {inner.function}" * (inner != line)
        for (line, inner), share in sorted(shares.items())
        if share and share >= least
    ]
