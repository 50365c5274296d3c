"""Lesson 19: challenges. A test holds each medal's time to the recording of its solution."""

from typing import Any

import numpy as np

from labkit.exercises.challenges.declaration import Challenge, Medals
from labkit.exercises.declarations import Mistake, Output, Updated
from labkit.kernels.challenges import (
    convolution,
    histogram,
    matmul,
    matvec,
    scan,
    stencil,
    transpose,
)
from labkit.language.names import Array, Matrix

MICROSECOND = 1e-6


def _medals(*microseconds: float) -> Medals:
    return Medals(*(each * MICROSECOND for each in microseconds))


def _sizes(names: str, *shapes: tuple[int, ...]) -> list[dict[str, Any]]:
    return [dict(zip(names.split(), shape, strict=True)) for shape in shapes]


def laplacian(u: Array, beyond: Any = "edge") -> Array:
    p, mid = np.pad(u, 1, beyond), slice(1, -1)
    along_x = p[mid, mid, :-2] + p[mid, mid, 2:]
    along_y = p[mid, :-2, mid] + p[mid, 2:, mid]
    along_z = p[:-2, mid, mid] + p[2:, mid, mid]
    return along_x + along_y + along_z - 6 * u


def filtered(image: Matrix, weights: Matrix) -> Matrix:
    m, n = image.shape[0] - 6, image.shape[1] - 6
    return sum(weights[i, j] * image[i : i + m, j : j + n] for i, j in np.ndindex(7, 7))


EXERCISES = [
    Challenge(
        name="transpose_challenge",
        title="Transpose",
        sizes=_sizes("m n", (1, 1), (5, 5), (3, 70), (131, 45), (256, 128), (36, 1100), (1030, 75)),
        arguments=lambda draw, m, n: dict(a=draw(m, n), out=Output(n, m)),
        spec=lambda a: a.T,
        tolerance=0,
        timed_at=dict(m=4096, n=4096),
        medals=_medals(400, 110, 62),
        solutions=[
            transpose.bronze_transpose,
            transpose.silver_transpose,
            transpose.gold_transpose,
        ],
        hints=[
            "Bronze: give each element a thread, on a 2-D grid that covers `a`.",
            "Silver: if a warp reads along a row of `a`, it writes down a column of `out`. Let a "
            "block copy a 32 × 32 tile into shared memory, and write it out along rows. Make the "
            "shared array 33 wide to avoid bank conflicts (lesson 07).",
            "Gold: each load and store moves only 4 bytes. Have each thread move four "
            "neighbours with `four_or_zero` and `store_four_inside`, on blocks of 8 × 32 threads.",
        ],
    ),
    Challenge(
        name="stencil_challenge",
        title="Stencil",
        sizes=_sizes(
            "nz ny nx",
            *[(1, 1, 1), (4, 4, 4), (3, 5, 37), (2, 3, 1100), (270, 2, 4), (2, 270, 3)],
            *[(19, 21, 67), (16, 32, 128)],
        ),
        arguments=lambda draw, nz, ny, nx: dict(u=draw(nz, ny, nx), out=Output(nz, ny, nx)),
        spec=laplacian,
        mistakes=[
            Mistake(
                "edge",
                "A neighbour beyond an edge is taken as zero. It should be the point itself.",
                lambda u: laplacian(u, "constant"),
            ),
            Mistake(
                "edge",
                "A neighbour beyond an edge is taken from the opposite edge. It should be the "
                "point itself.",
                lambda u: laplacian(u, "wrap"),
            ),
        ],
        timed_at=dict(nz=256, ny=256, nx=256),
        medals=_medals(1000, 200, 75),
        solutions=[stencil.bronze_stencil, stencil.silver_stencil, stencil.gold_stencil],
        hints=[
            "Bronze: give each row a thread, which loops along it. `max(x - 1, 0)` and "
            "`min(x + 1, nx - 1)` are the neighbours' indices, at the edges too.",
            "Silver: give each point a thread, with `threadIdx.x` along the last axis, so that "
            "loads are coalesced. `cuda.grid(3)` gives x, y, z.",
            "Gold: most of the instructions work out addresses. Give a thread four points of a "
            "row, with `lk.load4`. That needs `nx % 4 == 0`, so let the host function choose "
            "between this kernel and your silver one.",
        ],
    ),
    Challenge(
        name="convolution_challenge",
        title="Convolution",
        sizes=_sizes("m n", (1, 1), (5, 5), (3, 70), (270, 6), (2, 300), (75, 101), (128, 128)),
        arguments=lambda draw, m, n: dict(
            image=draw(m + 6, n + 6), weights=draw(7, 7), out=Output(m, n)
        ),
        spec=filtered,
        mistakes=[
            Mistake(
                "flipped",
                "The weights are applied back to front. `weights[0, 0]` goes with `image[r, c]`.",
                lambda image, weights: filtered(image, weights[::-1, ::-1]),
            )
        ],
        timed_at=dict(m=2048, n=2048),
        medals=_medals(550, 140, 55),
        solutions=[
            convolution.bronze_convolution,
            convolution.silver_convolution,
            convolution.gold_convolution,
        ],
        hints=[
            "Bronze: give each output a thread, with two loops over the weights.",
            "Silver: a block of 32 × 8 outputs reads 38 × 14 pixels. Copy those and the weights "
            "into shared memory, and loop over `lk.unrolled(range(7))`.",
            "Gold: each multiply-add still needs two loads from shared memory. Give a "
            "thread 8 outputs, one above the other. For each column of the weights it loads 14 "
            "pixels and 7 weights into registers, and does 56 multiply-adds (lesson 12).",
        ],
    ),
    Challenge(
        name="histogram_challenge",
        title="Histogram",
        sizes=_sizes("n", (1,), (7,), (300,), (4096,), (20_002,), (2_200_003,)),
        arguments=lambda draw, n: dict(
            values=draw.integers(256, n), counts=Updated(np.zeros(256, np.int32))
        ),
        spec=lambda values: np.bincount(values, minlength=256),
        timed_at=dict(n=2**24),
        medals=_medals(6000, 250, 42),
        solutions=[
            histogram.bronze_histogram,
            histogram.silver_histogram,
            histogram.gold_histogram,
        ],
        hints=[
            "Bronze: give each value a thread, which calls `cuda.atomic.add` on its bin.",
            "Silver: atomics on one address wait for one another. Let each block count a "
            "thousand values or more in shared memory, and then add its 256 counts to `counts`.",
            "Gold: every block still makes 256 global atomics, so launch only a few hundred "
            "blocks, with a grid-stride loop. `lk.load4` keeps more bytes on their way at once.",
        ],
    ),
    Challenge(
        name="scan_challenge",
        title="Scan",
        sizes=_sizes("n", (1,), (7,), (300,), (4096,), (20_002,), (4_200_003,)),
        arguments=lambda draw, n: dict(x=draw.integers(100, n), out=Output(n, dtype=np.int32)),
        spec=lambda x: np.cumsum(x),
        mistakes=[
            Mistake(
                "exclusive",
                "Each sum leaves out its own element. `out[i]` should include `x[i]`.",
                lambda x: np.cumsum(x) - x,
            )
        ],
        timed_at=dict(n=2**24),
        medals=_medals(1500, 300, 105),
        solutions=[scan.bronze_scan, scan.silver_scan, scan.gold_scan],
        hints=[
            "Bronze takes three launches. Cut x into about √n stretches, and let a thread scan "
            "each and store its total in scratch. Then let one thread scan the totals. Last, add "
            "to each element the running total of the stretches before its own.",
            "Silver: give each stretch a block, so that loads are coalesced. A warp scans 32 "
            "values in five steps: for d = 1, 2, 4, 8, 16, each lane from d up adds the value of "
            "`cuda.shfl_up_sync(0xFFFFFFFF, value, d)`. The warps then exchange their totals "
            "through shared memory.",
            "Gold: that writes `out`, reads it and writes it again. Instead let the first launch "
            "only sum each stretch. In the second, a block adds up the totals before its own, and "
            "scans its stretch from there, four elements to a thread, with `lk.load4`.",
        ],
    ),
    Challenge(
        name="matvec_challenge",
        title="Matrix times vector",
        sizes=_sizes("m n", (1, 1), (5, 5), (3, 70), (1100, 12), (37, 1301), (16, 5120)),
        arguments=lambda draw, m, n: dict(a=draw(m, n), x=draw(n), y=Output(m)),
        spec=lambda a, x: a @ x,
        timed_at=dict(m=1024, n=16384),
        medals=_medals(2400, 100, 38),
        solutions=[matvec.bronze_matvec, matvec.silver_matvec, matvec.gold_matvec],
        hints=[
            "Bronze: give each row a thread. There are few rows, so use small blocks, which "
            "spread over more SMs.",
            "Silver: give each row a warp, so that loads are coalesced, and add up the lanes' "
            "sums with shuffles (lesson 08).",
            "Gold: 1,024 warps are too few to hide the latency of memory. Give each row a block "
            "of 256 threads, and use `lk.load4` when the rows' length is a multiple of 4.",
        ],
    ),
    Challenge(
        name="matmul_challenge",
        title="Matrix multiply",
        sizes=_sizes(
            "m k n", (1, 1, 1), (5, 5, 5), (3, 170, 7), (270, 3, 9), (37, 21, 270), (128, 64, 128)
        ),
        arguments=lambda draw, m, k, n: dict(a=draw(m, k), b=draw(k, n), c=Output(m, n)),
        spec=lambda a, b: a @ b,
        timed_at=dict(m=2048, k=2048, n=2048),
        medals=_medals(17000, 3700, 620),
        solutions=[matmul.bronze_matmul, matmul.silver_matmul, matmul.gold_matmul],
        hints=[
            "Bronze: give each element of C a thread, with x along the columns (lesson 05).",
            "Silver: share tiles of A and B through shared memory (lesson 06).",
            "Gold: give each thread 8 × 8 elements of C in registers (lesson 12), and move four "
            "values with each load, from global and from shared memory (lesson 17).",
        ],
    ),
]
