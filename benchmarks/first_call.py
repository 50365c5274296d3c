"""Time the first call of each operation on a machine, by the wall clock. It needs a GPU.

    uv run python -m benchmarks.first_call

Each call has a new process and an empty cache folder (on Linux). Its CuPy operands already exist.
The time includes the imports that the call makes, compiling, and waiting for the GPU.
"""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

CALLS = (
    "matmul(square, square)",
    "matmul(square[:128], square)",
    "gram(square)",
    "gram(square.reshape(-1, 64))",
    "gram(square.reshape(-1, 32))",
    "row_dots(square, square)",
    "axpby(2, square, 3, square)",
    "quadratic_form(square, square[0])",
)
SCRIPT = """
import time, cupy, numpy, labkit
square = cupy.asarray(numpy.random.default_rng(0).random((8192, 8192), "f"))
start = time.perf_counter()
labkit.{call}
cupy.cuda.runtime.deviceSynchronize()
print(f"{{time.perf_counter() - start:.1f}} s measured: {call}")
"""

if __name__ == "__main__":
    for call in CALLS:
        with TemporaryDirectory() as empty:
            command = sys.executable, "-c", SCRIPT.format(call=call)
            subprocess.run(command, env=os.environ | {"XDG_CACHE_HOME": empty}, check=True)
