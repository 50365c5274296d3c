"""The tensor-core kernels ship compiled for Hopper."""

from zipfile import ZipFile

import pytest

import labkit as lk
from benchmarks.cubins import requests
from labkit.cards import H100
from labkit.devices.recorder import Recorder
from labkit.gpu import cubins
from labkit.gpu.arguments import flatten, numba_type
from labkit.gpu.compiler import has_compiler
from labkit.kernels.tensor import pack
from labkit.language.definition import definition_of
from labkit.language.phantoms import Phantom
from labkit.launching import using

pytestmark = pytest.mark.skipif(not has_compiler(), reason="needs numba-cuda")

ADVICE = "run `python -m benchmarks.cubins`"


@pytest.mark.parametrize("shape", [(3000, 9000), (70000, 250)])
def test_no_tensor_core_product_needs_the_compiler(shape):
    whole = Phantom(shape)
    with using(Recorder(H100)) as recorder:
        for a in whole, whole.copy("F"), whole[:, 1:], whole[::-1]:
            lk.matmul(a.T, a)
            lk.matmul(a.T, whole)
            lk.gram(a)
    assert len(recorder.launches) >= 24
    for kernel, _, args in recorder.launches:
        types = [*map(numba_type, flatten(args, []))]
        assert cubins.shipped(kernel, types, H100.capability), ADVICE


def test_nothing_else_is_shipped():
    with ZipFile(cubins.SHIPPED) as archive:
        assert len(archive.namelist()) == 2 * len(requests()), ADVICE


def test_an_edited_kernel_or_another_card_is_compiled(monkeypatch):
    ((kernel, types, card),) = (one for one in requests() if one[0].name == "pack")
    assert not cubins.shipped(kernel, types, (8, 0))
    monkeypatch.setattr(pack, "HEADROOM", 5)
    assert not cubins.shipped(definition_of(pack.pack), types, card)


def test_the_main_loops_sums_stay_in_registers():
    for request in (one for one in requests() if one[0].name.endswith("_product")):
        compiled = cubins.shipped(*request)
        assert compiled.stack_bytes <= 8, request[0].name  # one value, outside the main loop


def test_dynamic_shared_memory_is_aligned_even_if_the_linker_does_not_see_to_it():
    compiled = [cubins.shipped(*request) for request in requests()]
    assert {one.shared_bytes % 128 for one in compiled if ".extern .shared" in one.ptx} == {0}
