"""Each test runs on the GPU when there is one, and otherwise on the intrinsic's twin."""

import re

import numpy as np
import pytest

import labkit as lk
from labkit import cuda, is_aligned, load2, load4, store2, store4, uint32, unrolled
from labkit.gpu.card import current_card
from labkit.gpu.compiler import compile_kernel, compile_ptx, has_compiler
from labkit.language.double_cores import double_mma
from labkit.language.prefetches import prefetch

needs_compiler = pytest.mark.skipif(not has_compiler(), reason="needs numba-cuda")
needs_ampere = pytest.mark.skipif(current_card().capability < (8, 0), reason="needs Ampere")


@cuda.jit
def reverse_fours(x, y):
    i = 4 * cuda.grid(1)
    a, b, c, d = load4(x, i)
    store2(y, i, (d, c))
    store2(y, i + 2, (b, a))
    store4(x, i, load2(y, i) + load2(y, i + 2))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128", "int32"])
def test_vectors_move_neighbours(dtype):
    x = (np.arange(32) * (1 + 2j if dtype.startswith("complex") else 1)).astype(dtype)
    expected, y = x.reshape(8, 4)[:, ::-1].ravel(), np.zeros_like(x)
    lk.launch(reverse_fours)[1, 8](x, y)
    assert y.tolist() == x.tolist() == expected.tolist()


@needs_compiler
def test_a_vector_load_is_one_instruction():
    x = np.zeros(4, np.float32)
    assert compile_kernel(reverse_fours, (x, x)).ptx.count("ld.global.v4.f32") == 1


@cuda.jit
def alignments(x, out):
    out[cuda.threadIdx.x] = is_aligned(x, cuda.threadIdx.x, 4)


@pytest.mark.parametrize(
    ("view", "expected"), [(np.s_[:], [0, 4]), (np.s_[1:], [3, 7]), (np.s_[::2], [])]
)
def test_alignment_follows_the_view(view, expected):
    out = np.zeros(8, bool)
    lk.launch(alignments)[1, 8](np.zeros(32, np.float32)[view], out)
    assert np.flatnonzero(out).tolist() == expected


@cuda.jit
def digits(out, start, stop, step):
    for i in unrolled(range(start, stop, step)):
        if i == 5:
            continue
        out[0] = 10 * out[0] + i


@pytest.mark.parametrize(
    ("bounds", "expected"), [((1, 8, 2), 137), ((6, 2, -1), 643), ((3, 3, 1), 0)]
)
def test_unrolled_counts_as_range_does(bounds, expected):
    out = np.zeros(1, np.int64)
    lk.launch(digits)[1, 1](out, *bounds)
    assert out[0] == expected


@cuda.jit
def one_tile(a, b, c):
    g, t = cuda.laneid // 4, 2 * (cuda.laneid % 4)
    left = (
        lk.pack_halves(a[g, t], a[g, t + 1]),
        lk.pack_halves(a[g + 8, t], a[g + 8, t + 1]),
        lk.pack_halves(a[g, t + 8], a[g, t + 9]),
        lk.pack_halves(a[g + 8, t + 8], a[g + 8, t + 9]),
    )
    right = lk.pack_halves(b[t, g], b[t + 1, g]), lk.pack_halves(b[t + 8, g], b[t + 9, g])
    sums = lk.mma(left, right, (c[g, t], c[g, t + 1], c[g + 8, t], c[g + 8, t + 1]))
    c[g, t], c[g, t + 1], c[g + 8, t], c[g + 8, t + 1] = sums


@cuda.jit
def one_double_tile(a, b, c):
    g, t = divmod(cuda.laneid, 4)
    prefetch(b, (t, g))
    held = c[g, 2 * t], c[g, 2 * t + 1], c[g + 8, 2 * t], c[g + 8, 2 * t + 1]
    sums = double_mma((a[g, t], a[g + 8, t]), b[t, g], held)
    c[g, 2 * t], c[g, 2 * t + 1], c[g + 8, 2 * t], c[g + 8, 2 * t + 1] = sums


@needs_ampere
def test_double_mma_adds_a_product_in_float64():
    a, b, c = map(np.random.default_rng(0).standard_normal, [(16, 4), (4, 8), (16, 8)])
    wanted = a @ b + c
    lk.launch(one_double_tile)[1, 32](a, b, c)
    np.testing.assert_allclose(c, wanted, atol=1e-14)


@pytest.mark.skipif(not has_compiler(), reason="needs numba-cuda")
def test_before_hopper_each_half_of_a_double_mma_has_its_own_rows():
    args = [np.zeros((16, 8))] * 3
    (whole,), halves = (
        [re.findall(r"%\w+", one) for one in re.findall(r"mma\.sync[^;]*", ptx)]
        for ptx in (compile_ptx(one_double_tile, args, card) for card in ((9, 0), (8, 0)))
    )
    d, a, b, c = whole[:4], whole[4:6], whole[6], whole[7:]
    assert halves == [[*d[:2], a[0], b, *c[:2]], [*d[2:], a[1], b, *c[2:]]]
    assert compile_kernel(one_double_tile, args, (8, 0)).cubin


@needs_ampere
def test_mma_adds_a_product():
    random = np.random.default_rng(0)
    a, b, c = (random.integers(-9, 9, shape).astype("f") for shape in [(16, 16), (16, 8), (16, 8)])
    expected = a @ b + c
    lk.launch(one_tile)[1, 32](a, b, c)
    assert c.tolist() == expected.tolist()


@pytest.mark.gpu
@pytest.mark.skipif(current_card().capability != (9, 0), reason="the twin rounds as Hopper does")
@pytest.mark.parametrize("decades", [0, 1, 3])
def test_the_twin_of_mma_gives_the_same_bits(decades):
    random = np.random.default_rng(decades)
    for _ in range(20):
        a, b, c = (
            (random.normal(size=shape) * 10 ** random.uniform(-2 * decades, decades, shape)).astype(
                "f"
            )
            * (random.random(shape) > 0.2)
            for shape in [(16, 16), (16, 8), (16, 8)]
        )
        traced = c.copy()
        lk.trace(one_tile)[1, 32](a, b, traced)
        lk.launch(one_tile)[1, 32](a, b, c)
        np.testing.assert_array_equal(traced, c)


@cuda.jit
def through_halves(x):
    x[0], x[1] = lk.unpack_halves(lk.pack_halves(x[0], x[1]))


@pytest.mark.parametrize("pair", [(1.0004, -3e-8), (65519, 65520), (np.nan, 2**-24)])
def test_halves_round_as_numpy_does(pair):
    x = np.array(pair, np.float32)
    with np.errstate(over="ignore"):
        expected = x.astype(np.float16).astype(np.float32)
    lk.launch(through_halves)[1, 1](x)
    np.testing.assert_array_equal(x, expected)


def staged_reader(wait):
    @cuda.jit
    def read_staged(words, out):
        shared = cuda.shared.array(128, uint32, alignment=16)
        lane = cuda.threadIdx.x
        lk.copy_async(shared, 4 * lane, words, 4 * lane)
        lk.commit_copies()
        if wait:
            lk.wait_copies(0)
        cuda.syncthreads()
        store4(out, (lane, 0), lk.load_matrices(shared, 4 * lane))

    return read_staged


@needs_ampere
def test_ldmatrix_deals_one_word_of_each_matrix_to_a_lane():
    words, out = np.arange(128, dtype=np.uint32), np.zeros((32, 4), np.uint32)
    lk.launch(staged_reader(True))[1, 32](words, out)
    assert out.tolist() == words.reshape(4, 32).T.tolist()


def test_the_tracer_sees_a_copy_that_nobody_waited_for():
    words, out = np.arange(128, dtype=np.uint32), np.zeros((32, 4), np.uint32)
    assert lk.trace(staged_reader(False))[1, 32](words, out).faults[0].kind == "uninitialised"


def test_the_tracer_sees_an_mma_with_half_a_warp():
    a, b, c = (np.zeros(shape, "f") for shape in [(16, 16), (16, 8), (16, 8)])
    assert lk.trace(one_tile)[1, 16](a, b, c).faults[0].kind == "inactive-lane"
