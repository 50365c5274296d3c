"""`lk.matmul` beside the library on awkward shapes, by the GPU's clock and by the wall clock."""

from labkit.linalg.matmul import matmul
from labkit.timing.suite import Contender, Suite
from labkit.timing.suites._products import inputs, product, public_call, reference, sgemm

SHAPES = (
    (2, 3, 2), (7, 300, 5), (100, 100, 100), (777, 555, 999), (1300, 1500, 1400),
    (1700, 1700, 1700), (2501, 2503, 2507), (2600, 2700, 2900), (3001, 4999, 2777),
    (5003, 2501, 6007), (6000, 200, 6000), (12000, 70, 12000), (50000, 700, 300),
    (130, 9000, 20000), (600, 60000, 700), (1100, 20000, 1300), (1, 5000, 5000),
    (300, 200000, 250), (900, 8000, 900), (1201, 1203, 1205),
    (500, 7001, 500), (10000, 9000, 10000), (1536, 1536, 1536), (128, 8192, 8192),
    (256, 65536, 256),
)  # fmt: skip

SUITE = Suite(
    "C = A B in float32, on awkward shapes",
    [product(*shape) for shape in SHAPES],
    [
        public_call(),
        sgemm(),
        Contender(
            "labkit_wall", "lk.matmul, wall clock", lambda a, b, c: matmul(a, b), clock="wall"
        ),
        Contender(
            "cupy_wall", "a @ b, wall clock", lambda a, b, c: a @ b, library=True, clock="wall"
        ),
    ],
    inputs,
    reference,
)
