"""The accuracy that the tensor-core path promises, in the tracer and, at full size, on a GPU."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import labkit as lk
from labkit import cuda
from labkit.cards import H100
from labkit.devices.recorder import Recorder
from labkit.devices.tracer import TRACER
from labkit.gpu.card import current_card
from labkit.kernels.tensor.layout import LONGEST_SLICE, THREADS
from labkit.kernels.tensor.order import tile_at
from labkit.kernels.tensor.slices import LARGE, add_slices
from labkit.launching import using
from labkit.linalg import tensor_product
from labkit.linalg.matmul import path_for
from labkit.linalg.matmul_blas import gemm
from labkit.linalg.tensor_plan import Shape, Slicing, slicing_for, tensor_cores_win
from labkit.linalg.tensor_product import (
    FUSED,
    HALVED,
    PIPELINED,
    WARPGROUP,
    best_loop,
    tensor_gram,
    tensor_matmul,
)
from tests.linalg.arrays import host, laid_out, layouts, poisoned

pytestmark = pytest.mark.skipif(current_card().capability < (8, 0), reason="needs Ampere")

FLOOR = 2**-20
LOOPS = {"packed": WARPGROUP, "halved": HALVED, "fused": FUSED}
if current_card().capability != (9, 0):
    LOOPS = {"packed": PIPELINED}
each_loop = pytest.mark.parametrize("loop", LOOPS.values(), ids=list(LOOPS))


def data(kind, m, k, n):
    random = np.random.default_rng(1)
    a, b = random.normal(size=(m, k)), random.normal(size=(k, n))
    decades = np.logspace(-15, 15, k)
    match kind:
        case "positive":
            a, b = random.random((m, k)), random.random((k, n))
        case "identity":
            a[1, :3], b = [1e-9, 1e-12, 1e-30], np.eye(k, n)
        case "across rows":
            a *= np.logspace(-15, 15, m)[:, None]
        case "along k":
            a, b = a * decades, b / decades[:, None]
        case "along k, one side":
            a *= decades
        case "one large step":
            a, b = abs(a), abs(b)
            a[:, -17] *= 1e7
        case "vanishing":
            a[:, 0], a[:, 1:], b[0] = 1e30, a[:, 1:] * 1e-30, 0
        case "vanishing early":
            a[:, -1], a[:, :-1], b[-1] = 1e30, a[:, :-1] * 1e-30, 0
        case "few bits":  # held exactly, but as a subnormal float16, which tensor cores misalign
            a, b = abs(a), abs(b) * 2.0**-26
            a[:, 0], b[0], a[:, 1], b[1] = 2.0**13, 0, 2.0**-25, 1
            a[:, 2:] *= 2.0**-11
        case "softmax":
            a = np.exp(4 * a) / np.exp(4 * a).sum(axis=1, keepdims=True)
        case "levels overflow":  # the sample misses B's largest, which meets a row of zeros
            a, b = a * decades, b / decades[:, None]
            a[0], b[-1, 7] = 0, 1e35
            a[:, -1] *= 1e-15
        case "subnormal":
            a, b = a * 1e-40, b * 1e20
        case "huge":
            a, b = a * 1e36, b * 1e-36
        case "zero rows":
            a[::2], b[:, 1::2] = 0, 0
    return a.astype(np.float32), b.astype(np.float32)


KINDS = ["normal", "positive", "identity", "across rows", "along k", "along k, one side"]
KINDS += ["one large step", "vanishing", "subnormal", "huge", "zero rows"]
KINDS += ["vanishing early", "few bits", "softmax", "levels overflow"]


def errors(a, b, c):
    """The norm-wise error, and the largest relative to |A||B|."""
    a, b = a.astype("d"), b.astype("d")
    exact = a @ b
    miss = abs(c - exact)
    return float(((miss**2).sum() / (exact**2).sum()) ** 0.5), float(
        (miss / (abs(a) @ abs(b) + 1e-300)).max()
    )


def product(a, b, loop):
    """With no `b`, AᵀA."""
    xp = pytest.importorskip("cupy") if lk.has_gpu() else np
    if b is None:
        tensor_gram(loop, xp.asarray(a), c := xp.full((a.shape[1],) * 2, np.nan, np.float32))
    else:
        c = xp.full((a.shape[0], b.shape[1]), np.nan, np.float32)
        tensor_matmul(loop, xp.asarray(a), xp.asarray(b), c)
    return c.get() if lk.has_gpu() else c


@pytest.mark.parametrize("kind", KINDS)
@each_loop
def test_no_element_is_far_off(kind, loop):
    a, b = data(kind, 20, 40, 70)
    assert errors(a, b, product(a, b, loop))[1] <= FLOOR


@each_loop
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_nor_with_any_scales_for_rows_steps_and_elements(loop, seed):
    random = np.random.default_rng(seed)

    def operand(*shape):
        spans = [(shape[0], 1), (1, shape[1]), shape]
        powers = sum(random.uniform(-1, 1, span) * random.choice([0, 6, 18]) for span in spans)
        kept = random.random(shape) < random.choice([0.1, 1])
        return (random.normal(size=shape) * kept * 2**powers).astype(np.float32)

    a, b = operand(9, 70), operand(70, 11)
    assert errors(a, b, product(a, b, loop))[1] <= FLOOR


@pytest.mark.parametrize("kind", ["positive", "vanishing"])
@each_loop
def test_slices_of_k_add_up(kind, loop, monkeypatch):
    monkeypatch.setattr(tensor_product, "slicing_for", lambda *args: Slicing(0, slices=2, stages=4))
    a, b = data(kind, 70, 150, 66)
    assert errors(a, b, product(a, b, loop))[1] <= FLOOR


@given(*[st.integers(1, 200_000)] * 3, st.booleans(), st.sampled_from([WARPGROUP, HALVED, FUSED]))
def test_a_plan_covers_k_in_short_slices(m, k, n, symmetric, loop):
    plan = slicing_for(Shape(m, k, m if symmetric else n, symmetric), 132, loop.way)
    assert 32 * plan.stages * (plan.slices - 1) < k <= 32 * plan.stages * plan.slices
    assert plan.stages <= LONGEST_SLICE


@pytest.mark.parametrize("kind", ["one large step", "vanishing early", "along k", "softmax"])
@each_loop
def test_a_peak_that_comes_late_in_a_long_row(kind, loop, monkeypatch):
    monkeypatch.setattr(tensor_product, "slicing_for", lambda *args: Slicing(0, 1, stages=17))
    a, b = data(kind, 9, 530, 5)
    assert errors(a, b, product(a, b, loop))[1] <= FLOOR


@each_loop
@settings(max_examples=3)
@given(layouts, layouts, st.sampled_from(["along k", "vanishing"]))
@example("C", "F", "along k")
@example("C", "F", "vanishing")
def test_any_layout_is_levelled_and_repaired(loop, a_layout, b_layout, kind):
    a, b = data(kind, 72, 44, 70)
    c = poisoned((72, 70))
    tensor_matmul(loop, laid_out(a, a_layout), laid_out(b, b_layout), c)
    assert errors(a, b, host(c))[1] <= FLOOR


@cuda.jit
def add_all(parts, c):
    add_slices(parts, c)


@pytest.mark.parametrize(("count", "size"), [(2, 1), (18, 300), (3, LARGE + 5)])
def test_the_sum_of_slices_reaches_every_element(count, size):
    parts = np.random.default_rng(0).integers(-99, 99, (count, size)).astype(np.float32)
    lk.launch(add_all)[20, THREADS](parts, c := np.full(size, np.nan, np.float32))
    assert (c == parts.sum(axis=0)).all()


@pytest.mark.parametrize("loop", [PIPELINED, *LOOPS.values()])
def test_the_ring_of_stages_wraps_around(loop, monkeypatch):
    monkeypatch.setattr(tensor_product, "slicing_for", lambda *args: Slicing(0, slices=1, stages=8))
    a, b = data("positive", 9, 250, 7)
    assert errors(a, b, product(a, b, loop))[1] <= FLOOR


@each_loop
@pytest.mark.parametrize("columns", [256, 131])
def test_three_tiles_of_a_gram_matrix_aligned_or_not(loop, columns):
    a = data("normal", 40, columns, 1)[0]
    c = product(a, None, loop)
    assert errors(a.T, a, c)[1] <= FLOOR and (c == c.T).all()


@cuda.jit
def list_tiles(tiles, down, across, symmetric):
    n = cuda.grid(1)
    tiles[n, 0], tiles[n, 1] = tile_at(n, down, across, symmetric)


@settings(max_examples=20)
@given(st.integers(1, 30), st.integers(1, 30), st.booleans())
def test_each_tile_is_listed_once(down, across, symmetric):
    across = down if symmetric else across
    wanted = [[i, j] for i in range(down) for j in range(i if symmetric else 0, across)]
    tiles = np.zeros((len(wanted), 2), np.uint32)
    lk.launch(list_tiles)[len(tiles), 1](tiles, down, across, symmetric)
    assert sorted(tiles.tolist()) == wanted


@each_loop
def test_nan_infinity_and_overflow_land_as_in_float32(loop):
    a, b = data("normal", 9, 8, 7)
    a[0, 1], a[2, 3], b[3, 4], b[5, 6] = np.nan, np.inf, 0, -np.inf
    a[4, 7], b[7, 0], a[6] = 1e30, 1e30, 0
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(product(a, b, loop), a @ b, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("case", "repair"),
    [
        ("a hidden loss", ""),
        ("along k", ""),
        ("NaN", ""),
        ("cancelling", "patch"),
        ("vanishing", "tile"),
    ],
)
def test_no_more_is_computed_again_than_must_be(case, repair):
    a, b = data(case, 64, 40, 64)
    if case in ("a hidden loss", "cancelling"):
        a[0, 0] = 1e-20
    if case == "cancelling":
        b[1:, 3] = 0
    if case == "NaN":
        a[::2, 5] = np.nan
    reports, c = [], np.empty((64, 64), np.float32)
    with using(TRACER), TRACER.watched(reports.append):
        tensor_matmul(WARPGROUP, a, b, c)
    np.testing.assert_allclose(c, a @ b, atol=1e-4 * np.nanmax(abs(c)))
    assert c[0, 3] == a[0, 0] * b[0, 3] or case != "cancelling"
    read = reports[-1].arrays.get("operands[0]")
    assert (read.global_load_bytes if read else 0) == {"": 0, "patch": 8, "tile": 128}[
        repair
    ] * 40 * 4


@pytest.mark.parametrize(("patches", "whole"), [(16, False), (17, True)])
def test_a_tile_with_over_sixteen_doubted_patches_is_done_whole(patches, whole):
    a, b = data("normal", 64, 40, 64)
    for n in range(patches):
        row, col, k = n // 8 * 8, n % 8 * 8 + n // 8, n // 8
        a[row, k], b[:, col] = 1e-20, np.arange(40) == k
    reports, c = [], np.empty((64, 64), np.float32)
    with using(TRACER), TRACER.watched(reports.append):
        tensor_matmul(WARPGROUP, a, b, c)
    assert c[0, 0] == a[0, 0]
    assert (reports[-1].totals.tensor_flops > 0) == whole


@pytest.mark.parametrize(
    ("shape", "loop"),
    [((128, 8192, 8192), FUSED), ((1024, 1024, 1024), HALVED), ((4096, 4096, 4096), WARPGROUP)],
)
def test_only_hopper_has_a_choice_of_main_loops(shape, loop):
    assert best_loop(H100, Shape(*shape)) == loop
    assert best_loop(H100._replace(capability=(8, 0)), Shape(*shape)) == PIPELINED


@pytest.mark.parametrize(
    ("capability", "shape", "wins"),
    [
        ((9, 0), (4096, 4096, 4096), True),
        ((9, 0), (12000, 70, 12000), True),
        ((9, 0), (512, 512, 512), False),
        ((9, 0), (8, 10**8, 8), False),
        ((8, 0), (4096, 4096, 4096), True),
        ((7, 5), (4096, 4096, 4096), False),
        ((8, 9), (4096, 4096, 4096), False),
    ],
)
def test_tensor_cores_are_chosen_by_card_and_shape(capability, shape, wins):
    with using(Recorder(H100._replace(capability=capability))):
        assert tensor_cores_win(*shape) is wins


@pytest.mark.gpu
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "shape",
    [
        (2501, 1024, 2600),
        (1100, 9001, 1300),
        (1300, 1100, 1301),
        (120, 8200, 4000),
        (250, 40000, 260),
    ],
)
def test_as_accurate_as_sgemm(kind, shape):
    import cupy

    a, b = map(cupy.asarray, data(kind, *shape))
    ours, theirs = lk.matmul(a, b), cupy.empty((shape[0], shape[2]), "f")
    gemm(a, b, theirs)
    (our_norm, our_worst), (their_norm, their_worst) = errors(a, b, ours), errors(a, b, theirs)
    assert our_worst <= max(2 * their_worst, FLOOR)
    assert our_norm <= their_norm or kind not in ("normal", "positive")
    assert (ours == lk.matmul(a, b)).all()


@pytest.mark.gpu
def test_no_room_for_scratch_memory_means_cublas():
    import cupy

    a, b = map(cupy.asarray, data("normal", 2048, 2048, 2048))
    if path_for(a, b) != "tensor cores":
        pytest.skip("this card does not use tensor cores")
    ours, theirs = cupy.empty_like(a), cupy.empty_like(a)
    gemm(a, b, theirs)
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(2**20)
    with cupy.cuda.using_allocator(pool.malloc):
        lk.matmul(a, b, ours)
    assert (ours == theirs).all()
