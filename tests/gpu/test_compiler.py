import re
from types import SimpleNamespace

import numba
import numba.cuda
import numpy as np
import pytest

from labkit import commit_copies, cuda, float32, load4, store4, unrolled
from labkit.gpu import cubins
from labkit.gpu.compiler import CompileError, compile_kernel, compile_ptx, has_compiler
from labkit.kernels.matmul.tiled import tiled_matmul
from labkit.language.definition import definition_of

pytestmark = pytest.mark.skipif(not has_compiler(), reason="needs numba-cuda")

MATRIX = np.zeros((2, 2), np.float32)
SIDE = 4


def test_resources_are_read_without_a_gpu():
    compiled = compile_kernel(tiled_matmul, [MATRIX] * 3, (7, 5))
    assert compiled.cubin.startswith(b"\x7fELF")
    assert compiled.shared_bytes == 2 * 16 * 16 * 4
    assert 16 <= compiled.registers <= 64


def test_numba_s_refusal_is_one_line():
    @cuda.jit
    def padded(a):
        tile = cuda.shared.array((SIDE, SIDE + 1), float32)
        a[0, 0] = tile[0, 0]

    with pytest.raises(CompileError, match=r"^Numba cannot compile padded.*no array\(.*\.$"):
        compile_kernel(padded, [MATRIX])


def test_a_cached_cubin_is_reused_and_a_damaged_one_replaced(tmp_path, monkeypatch):
    compiles = []

    def counting(*args):
        compiles.append(compile_kernel(*args))
        return compiles[-1]

    monkeypatch.setattr(cubins, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(cubins, "compile_kernel", counting)
    request = definition_of(tiled_matmul), [numba.typeof(MATRIX)] * 3, (9, 0)
    assert cubins.cached_compile(*request) == cubins.cached_compile(*request)
    assert len(compiles) == 1
    (stored,) = tmp_path.iterdir()
    stored.write_bytes(stored.read_bytes()[:-9])
    assert cubins.cached_compile(*request) == compiles[1]


def test_line_information_changes_no_instruction():
    def instructions(ptx):
        return re.findall(r"^\s+(?:@\S+ )?([a-z][\w.]+)\s.*;$", ptx, re.M)

    plain, located = (compile_ptx(tiled_matmul, [MATRIX] * 3, lineinfo=on) for on in (False, True))
    assert instructions(plain) == instructions(located) != []
    files = re.findall(r'\.file\s+\d+ ".*?(\w+\.py)"', located)
    assert ".loc\t" in located and ".loc\t" not in plain
    assert {"tiled.py", "edges.py"} <= {*files}


def test_float16_arithmetic_links():
    @cuda.jit
    def add(x, y):
        y[0] = x[0] + y[0]

    halves = np.ones(1, np.float16)
    assert compile_kernel(add, [halves, halves]).cubin.startswith(b"\x7fELF")


def test_numba_alone_compiles_a_kernel_made_of_labkit_s_names(monkeypatch):
    card = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)

    @cuda.jit(float32(float32), device=True)
    def half(x):
        return x / 2

    @cuda.jit(device=True, inline=True)
    def quarter(x):
        return half(half(x))

    def scale(x):
        tile = cuda.shared.array(4, float32)
        for k in unrolled(range(4)):
            tile[k] = quarter(float32(k))
        store4(x, 4 * cuda.grid(1), load4(tile, 0))

    ptx, _ = numba.cuda.compile_ptx(scale, (float32[::1],), cc=(9, 0))
    assert "st.global.v4" in ptx


def test_numba_s_cpu_target_takes_labkit_s_number_types():
    assert numba.njit(float32(float32))(lambda x: x + float32(0.1))(0) == np.float32(0.1)


def test_a_card_that_is_too_old_is_named_as_the_cause():
    @cuda.jit
    def waits(x):
        commit_copies()

    with pytest.raises(
        CompileError, match=r"needs compute capability 8\.0, and this card has 7\.5"
    ):
        compile_kernel(waits, [float32[:]], (7, 5))
