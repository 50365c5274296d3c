"""Write the GPU figures of the README and docs/performance.md from the recordings.

    uv run python -m benchmarks.figures

A page marks each figure or table as `<!--name-->...<!--/-->`, and `FIGURES` says how to make it. A
test holds the pages to what this would write.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import median

from labkit.cards import H100, H200, Card
from labkit.recorded import timings_dir
from labkit.timing.recordings import read_recording
from labkit.timing.results import Recording, TrialResult
from labkit.timing.suites.matmul_accuracy import DATA, WORST
from labkit.timing.suites.random_calls import OPERATIONS as RANDOM_OPERATIONS
from labkit.timing.suites.row_dots import GIGABYTE

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "README.md", ROOT / "docs" / "performance.md"
CUBE, AWKWARD = "4096³", "2001×3003×2505"

# The row's name, then its suite, problem, contender and rival.
OPERATIONS = [
    *(
        (f"`matmul` {n}", "matmul", n, "labkit", "cublas")
        for n in ("1024³", "2048³", CUBE, "8192³")
    ),
    *(
        (f"`matmul` {shape}", "matmul_shapes", shape, "labkit", "cublas")
        for shape in ("1536³", "2501×2503×2507", "5003×2501×6007", "128×8192×8192", "256×65536×256")
    ),
    *(
        (f"`gram` {shape}", "gram", shape, "labkit", "syrk")
        for shape in ("4,096×4,096", "8,192×8,192", "5,003×3,001")
    ),
    *(
        (f"`gram` {shape}", "gram", shape, "labkit", "cublas")
        for shape in ("2²²×16", "2²²×32", "2²⁰×64", "200,000×256")
    ),
    *(
        (f"`row_dots` {shape}", "row_dots", shape, "labkit", "multiply_sum")
        for shape in ("2¹⁸×16", "2²⁴×16")
    ),
    ("`row_dots` 2²⁰×128, one query", "query_dots", "2²⁰×128", "labkit", "gemv"),
    ("`axpby` 2²⁷", "axpby", "2²⁷", "labkit", "scal_axpy"),
    ("the same", "axpby", "2²⁷", "labkit", "geam"),
    ("`quadratic_form` 16,384", "quadratic_form", "16,384", "labkit", "preallocated"),
    ("the same, Hermitian", "quadratic_form", "16,384", "labkit_hermitian", "preallocated"),
    ("`quadratic_form` 1,024, wall clock", "quadratic_form_wall", "1,024", "labkit", "vdot"),
    ("the same", "quadratic_form_wall", "1,024", "labkit", "preallocated"),
    ("sum 2²⁸", "sum", "2²⁸", "labkit", "cupy"),
    ("dot 2²⁷", "dot", "2²⁷", "labkit", "cublas"),
    (
        "a launch on three CuPy matrices, wall clock",
        *("ceilings", "launch", "labkit_launch", "numba_launch"),
    ),
]


@cache
def recorded(suite: str, card: Card = H100) -> Recording:
    return by_card(suite)[card.name]


@cache
def by_card(suite: str) -> dict[str, Recording]:
    return {one.device: one for one in map(read_recording, timings_dir().glob(f"*/{suite}.json"))}


def on_h200(suite: str, problems: Iterable[str], contender: str, rival: str = "") -> str:
    """The least speed-up there."""
    return f"{min(speed_up(suite, at, contender, rival, H200) for at in problems):.2f}×"


def result(suite: str, problem: str, contender: str, card: Card = H100) -> TrialResult:
    return recorded(suite, card).times(problem)[contender]


def speed_up(
    suite: str, problem: str, contender: str = "labkit", rival: str = "", card: Card = H100
) -> float:
    """Against the rival or, if none is named, the fastest library call timed by the same clock."""
    if not rival:
        return recorded(suite, card).speed_ups(contender)[problem]
    return (
        result(suite, problem, rival, card).median / result(suite, problem, contender, card).median
    )


def least_speed_up(suite: str, contender: str = "labkit") -> str:
    """On each card, over all the suite's problems."""
    found = recorded(suite).speed_ups(contender)
    return f"{min(found.values()):.2f}× (H200: {on_h200(suite, found, contender)})"


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.{int(seconds < 100e-6)}f}"


def share(fraction: float) -> str:
    return f"{fraction:.{int(fraction < 0.1)}%}"


def error(size: float | None) -> str:
    return f"{size:.1e}".replace("e-0", "e-") if size else "0"


def table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], words: Sequence[int] = (0,)
) -> str:
    """The columns listed in `words` are aligned left."""
    rule = ["---" if column in words else "---:" for column in range(len(headings))]
    return "\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in [headings, rule, *rows]) + "\n"


def operations() -> str:
    rows = [
        [
            name,
            microseconds(result(suite, at, ours).median),
            recorded(suite).entrant(rival).label,
            microseconds(result(suite, at, rival).median),
            f"{speed_up(suite, at, ours, rival):.2f}×",
            on_h200(suite, [at], ours, rival),
        ]
        for name, suite, at, ours, rival in OPERATIONS
    ]
    return table(["Call", "µs", "Library call", "µs", "Speed-up", "On an H200"], rows, (0, 2))


def random_calls() -> str:
    rows = []
    for name in RANDOM_OPERATIONS:
        found = recorded("random_calls").speed_ups(name)
        figures = (f"{pick(found.values()):.2f}×" for pick in (median, min))
        label = "`{}`{}{}".format(*name.partition(","))
        rows.append([label, str(len(found)), *figures, on_h200("random_calls", found, name)])
    return table(["Operation", "Calls", "Median", "Worst", "Worst on an H200"], rows)


def ladder() -> str:
    rows = [
        [
            rung.label,
            microseconds(result("matmul", CUBE, rung.name).median),
            share(speed_up("matmul", CUBE, rung.name)),
            error(result("matmul", CUBE, rung.name).error),
            share(speed_up("matmul", AWKWARD, rung.name)),
        ]
        for rung in recorded("matmul").contenders
        if rung.name != "labkit"
    ]
    return table(["Rung", f"{CUBE}, µs", "Share of SGEMM", "Error", f"Share at {AWKWARD}"], rows)


def accuracy() -> str:
    ways = {"labkit": "`lk.matmul`", "cublas": "SGEMM", "tf32": "TF32"}
    headings, rows = ["Data"], [[data] for data in DATA]
    for name, label in ways.items():
        headings += [f"{label}, µs", "Error", "Worst"]
        for row in rows:
            found = result("matmul_accuracy", row[0], name)
            row += [microseconds(found.median), error(found.error), error(found.extras[WORST])]
    return table(headings, rows)


def copy_rate(card: Card = H100) -> float:
    moved = recorded("ceilings", card).problems[0].least_bytes
    return moved / result("ceilings", "memory", "copy", card).median


def least_row_dots_rate() -> str:
    rates = [
        problem.least_bytes / result("row_dots", problem.label, "labkit").median
        for problem in recorded("row_dots").problems
        if problem.x == problem.size["m"] == GIGABYTE // problem.size["n"]
    ]
    return f"{int(100 * min(rates) / copy_rate())}%"


def versions() -> str:
    return "driver {driver}, CuPy {cupy}, cuBLAS {cublas} and numba-cuda {numba-cuda}".format_map(
        recorded("matmul").versions
    )


def headline(suite: str, *problems: str, contender: str = "labkit") -> Callable[[], str]:
    return lambda: "; ".join(f"{speed_up(suite, at, contender):.1f}×" for at in problems)


def error_against_sgemm() -> str:
    ours, theirs = (result("matmul", CUBE, name).error or 0 for name in ("labkit", "cublas"))
    return share(ours / theirs)


FIGURES: dict[str, Callable[[], str]] = {
    "own float32": lambda: share(speed_up("own_matmul", CUBE, "prefetch", "cublas")),
    "own tensor": lambda: f"{speed_up('own_matmul', CUBE, 'async', 'cublas'):.1f}×",
    "tf32": lambda: f"{speed_up('matmul', CUBE, 'tf32', 'cublas'):.1f}×",
    "matmul": headline("matmul", CUBE, "8192³"),
    "matmul error": error_against_sgemm,
    "gram": headline("gram", "4,096×4,096", "2²²×32"),
    "row_dots": headline("row_dots", "2²⁴×16"),
    "quadratic_form": headline("quadratic_form", "16,384"),
    "hermitian": headline("quadratic_form", "16,384", contender="labkit_hermitian"),
    "axpby": headline("axpby", "2²⁷"),
    "versions": versions,
    "copy": lambda: f"{copy_rate() / 1e9:,.0f} GB/s (H200: {copy_rate(H200) / 1e9:,.0f})",
    "operations": operations,
    "least row_dots": least_row_dots_rate,
    "random calls": random_calls,
    "ladder": ladder,
    "accuracy": accuracy,
    "three products": lambda: microseconds(
        3 * result("ceilings", "fp16 tensor cores", "fp16").median
    ),
    "least accuracy": lambda: least_speed_up("matmul_accuracy"),
    "least matmul wall": lambda: least_speed_up("matmul_shapes", "labkit_wall"),
    "least small call": lambda: least_speed_up("small_calls"),
    "least form wall": lambda: least_speed_up("quadratic_form_wall"),
}


def with_figures(page: str) -> str:
    def fill(marked: re.Match[str]) -> str:
        return f"<!--{marked[1]}-->{FIGURES[marked[1]]()}<!--/-->"

    return re.sub(r"<!--(\w[\w ]*)-->.*?<!--/-->", fill, page, flags=re.S)


def draw_ladder() -> None:
    """The README's picture: the rungs that are as accurate as SGEMM."""
    from labkit import views

    left_out = "one_product", "three_products", "labkit", "tf32"
    rungs = [one.name for one in recorded("matmul").contenders if one.name not in left_out]
    picture = views.ladder("matmul", only=rungs, at=CUBE).set(card=f"{H100.name}, recorded")
    (ROOT / "docs" / "ladder.png").write_bytes(picture.png)


if __name__ == "__main__":
    for path in PAGES:
        path.write_bytes(with_figures(path.read_text(encoding="utf-8")).encode())
    draw_ladder()
