"""Compile the tensor-core kernels for Hopper, so that no first call has to. No GPU is needed.

    uv run python -m benchmarks.cubins

It rewrites `data/cubins.zip`. A test fails if a kernel has changed since.
"""

from itertools import product

import labkit as lk
from labkit.cards import H100
from labkit.devices.recorder import Recorder
from labkit.gpu.arguments import flatten, numba_type
from labkit.gpu.cubins import Request, ship
from labkit.kernels.double_sums import BAND
from labkit.kernels.gram.doubles import MOST_COLUMNS
from labkit.language.phantoms import Phantom
from labkit.launching import using
from labkit.linalg.flat_gram import by_doubles


def requests() -> list[Request]:
    """Each main loop of matmul and of gram, with the kernels that run before and after it."""
    with using(Recorder(H100)) as recorder:
        for shape in (4096, 4096), (1024, 1024), (65536, 256):
            a = Phantom(shape)
            lk.matmul(a.T, a)
            lk.gram(a)
        for dtype in "fd":
            lk.matmul(*[Phantom((BAND, BAND), dtype)] * 2)
        for n, dtype, order in product(range(BAND, MOST_COLUMNS + 1, BAND), "fd", "CF"):
            by_doubles(Phantom((65536, n), dtype).copy(order), Phantom((n, n), dtype))
    launches = {(kernel, flatten(args, [])) for kernel, _, args in recorder.launches}
    return [(kernel, [*map(numba_type, kinds)], H100.capability) for kernel, kinds in launches]


if __name__ == "__main__":
    ship(requests())
