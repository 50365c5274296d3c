"""Predict the time of a challenge that has passed, and say what medal a time earns.

A prediction runs only a sample of the blocks, so it cannot show that the output is right at the
timed size. Work gets no time if it plainly differs there from what was checked: if it launches
another kernel, or touches a much smaller share of the arrays.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from labkit.exercises.cases import Case, Values
from labkit.exercises.challenges.check import checked_launches, planned
from labkit.exercises.challenges.declaration import Challenge
from labkit.exercises.challenges.host import HostError, Launch
from labkit.exercises.declarations import Size
from labkit.exercises.result import Award, Result, describe
from labkit.language.buffers import arrays_in
from labkit.language.definition import Definition
from labkit.language.errors import KernelError, LabkitError, LaunchError
from labkit.language.fingerprint import fingerprint
from labkit.prediction.estimate import Estimate
from labkit.prediction.predict import estimate_of
from labkit.prediction.resources import L2
from labkit.rates import rates_of
from labkit.timing.units import format_roughly, format_seconds

LEAST_COVERAGE = 0.6  # of the share of the arrays that it touched at the last size checked


class _NoTime(LabkitError):
    """The message is a clause."""


def with_predicted_award(passed: Result, host: Definition, seed: int) -> Result:
    challenge = passed.exercise
    assert isinstance(challenge, Challenge)
    try:
        launches, estimates = _estimates(passed, challenge, host, seed)
    except (_NoTime, HostError, KernelError, LaunchError) as error:
        cause = (
            f"since {error}." if isinstance(error, _NoTime) else f"since it cannot run.\n{error}"
        )
        said = f"It has no predicted time at {describe(challenge.timed_at)}, {cause}"
        return replace(passed, summary="passed, with no medal", details=f"{passed.details}\n{said}")
    times = [estimate.seconds or 0 for estimate in estimates]
    award = Award(
        sum(times),
        "roughly predicted" if any(one.is_rough for one in estimates) else "predicted",
        estimates[0].card,
        challenge.medals,
        tuple(estimates),
    )
    lines = [
        f"  {launch}   {format_roughly(seconds)}, limited by {estimate.limit}"
        for launch, estimate, seconds in zip(launches, estimates, times, strict=True)
    ]
    return with_award(passed, award, lines)


def with_award(passed: Result, award: Award, breakdown: Sequence[str] = ()) -> Result:
    challenge = passed.exercise
    assert isinstance(challenge, Challenge)
    limits = award.medals._asdict()
    lines = [
        passed.details,
        f"At {describe(challenge.timed_at)}: {award.time}, {award.provenance}.",
        *breakdown,
        f"Medals: {', '.join(f'{name} {format_seconds(time)}' for name, time in limits.items())}.",
    ]
    counted = award.seconds * award.margin
    if missed := next((name for name, time in limits.items() if counted > time), None):
        percent = math.ceil(100 * (1 - limits[missed] / counted))
        lines[-1] += f" For {missed}, cut the time by {percent}%."
        if award.seconds <= limits[missed]:
            lines.append(
                f"It is too close to call for {missed}: a card may take {award.margin - 1:.0%} "
                f"longer than a {award.kind} time, so a medal needs that much to spare."
            )
    summary = f"passed, with {award.medal or 'no medal'} by its {award.kind} time"
    return replace(passed, summary=summary, details="\n".join(lines), award=award)


def _estimates(
    passed: Result, challenge: Challenge, host: Definition, seed: int
) -> tuple[list[Launch], list[Estimate]]:
    arguments, launches = planned(host, Case(challenge, challenge.timed_at, seed), zeroed=True)
    checked = {fingerprint(each.kernel) for each in checked_launches(challenge, host, seed)}
    rates, estimates = rates_of(challenge.card), []
    for launch in launches:
        if fingerprint(launch.kernel) not in checked:
            raise _NoTime(f"{launch.kernel.name} was launched at none of the shapes checked")
        estimate = estimate_of(*launch, rates)
        if estimate.faults:
            fault = estimate.faults[0]
            raise _NoTime(f"in {launch} {fault.summary}.\n{fault.details.rstrip('.?')}")
        if estimate.seconds is None:
            raise _NoTime(f"in {launch} {estimate.obstacle}")
        estimates.append(estimate)

    # A sample shows distinct bytes poorly where blocks share sectors, but then L2 is kept busy.
    most = (max(x.unique_bytes, x.resources.get(L2, 0) * rates.l2_read) for x in estimates)
    touched = sum(most) / _bytes_in(arguments)
    if not launches or touched < LEAST_COVERAGE * _share_touched(passed, challenge.sizes[-1], seed):
        raise _NoTime(
            "it leaves much of the arrays untouched. Its grid or its loops must cover any size"
        )
    return launches, estimates


def _share_touched(passed: Result, size: Size, seed: int) -> float:
    assert isinstance(passed.exercise, Challenge)
    arguments = Case(passed.exercise, size, seed).arguments()
    return min(1, passed.report.unique_bytes / _bytes_in(arguments)) if passed.report else 0


def _bytes_in(arguments: Values) -> int:
    return sum(array.nbytes for array in arrays_in(arguments.values()))
