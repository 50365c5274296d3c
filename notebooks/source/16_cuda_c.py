# %% [markdown]
# # 16 · The same in CUDA C
#
# Most books about GPUs, and most of the kernels that you will meet, are written in **CUDA C**,
# NVIDIA's extension of C++. How much of what you know carries over, and is C any faster?
#
# **You will be able to**
#
# - write, trace and check a kernel in CUDA C;
# - index a matrix through a plain pointer;
# - use shared memory and 16-byte loads in C;
# - say when Numba's indexing costs time, and avoid that cost.
#
# **Time:** about 60 minutes. **Needs:** [03 · Saypx](03_saypx.ipynb), [07 · AᵀA](07_gram.ipynb) and
# [09 · Vector loads](09_vector_loads.ipynb). You need not know C.
#
# You need no GPU, but you do need NVIDIA's compiler, which comes with labkit on Linux and on x86-64
# Windows. There is none for macOS or for Windows on ARM. There, the cells that use C show their
# recorded output, and your own C cannot be checked until you open the notebook on another machine.

# %%
import numpy as np

import labkit as lk
from labkit import Matrix, cuda, float32, uint64, views
from labkit.views.lessons import lesson_16 as drawings

# %% [markdown]
# ## The first kernel again
#
# Here is `axpy` from lesson 00, in Numba:
#
# ```python
# @cuda.jit
# def axpy(alpha, x, y):
#     i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
#     if i < y.size:
#         y[i] += alpha * x[i]
# ```
#
# And here it is in C. A cell that begins with `%%cuda_c` is compiled when you run it, and each
# kernel in it becomes a Python variable of the same name.

# %%
# %%cuda_c
# // y = alpha x + y, with a thread for each element.
# __global__ void axpy_c(float alpha, const float *x, float *y, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     if (i < n) {
#         y[i] += alpha * x[i];
#     }
# }

# %% [markdown]
# Threads, blocks, warps and memory are just the same. Only the spelling differs.
#
# | In Numba | In CUDA C |
# | --- | --- |
# | `@cuda.jit` | `__global__ void`. A kernel returns nothing, and `void` says so. |
# | `i = ...` | `int i = ...;` A new variable has a type, and a statement ends with `;` |
# | `if a and b:`, and an indented body | `if (a && b) { ... }`. `or` is two vertical bars. |
# | `for k in range(0, n, 4):` | `for (int k = 0; k < n; k += 4) { ... }`. `k++` means `k += 1`. |
# | `while k < n:` | `while (k < n) { ... }` |
# | `if a:` and `else:` | `if (a) { ... } else { ... }` |
# | `p if a else q` | `a ? p : q` |
# | `float32(0)` | `0.0f`. `float` is float32. With no `f`, `0.0` is float64. |
# | `n // 4` | `n / 4`, since dividing two integers gives an integer |
# | `# a comment` | `// a comment` |
#
# A variable exists only until the `}` that closes the braces around it, and one that is declared
# in a `for (...)` only until that loop ends. So declare a running total before its loop, as in
# `float total = 0.0f;`.
#
# The main difference is in the arrays. `float *y` is a **pointer**: the address of the first
# element, and nothing more. `y[i]` is the float that lies `i` places after it. A pointer does not
# know its length, so that is passed separately, as `n`. `const` promises that the kernel will only
# read through `x`.
#
# `lk.launch`, `lk.trace`, `lk.predict` and `lk.check` all take a C kernel as they take any other.

# %%
ones, twos = np.ones(1000, np.float32), np.full(1000, 2, np.float32)
lk.trace(axpy_c)[4, 256](0.5, ones, twos, 1000)

# %% [markdown]
# ### Exercise: saypx in C
#
# Write $y \leftarrow \alpha y + x$. The launch has blocks of 256 threads, enough to cover `n`
# elements. If the cell does not compile, the message names the line; a missing `;` is often
# reported on the line after it.

# %%
# %%cuda_c
# // y = alpha y + x, for vectors of n elements.
# __global__ void saypx_c(float alpha, const float *x, float *y, int n) {
#     ### BEGIN SOLUTION
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     if (i < n) {
#         y[i] = alpha * y[i] + x[i];
#     }
#     ### END SOLUTION
# }

# %%
lk.check(saypx_c)

# %% [markdown] tags=["solution"]
# **Solution.** C has no `cuda.grid(1)`, so the index is written out. The guard compares with `n`,
# since there is no `y.size`.

# %% [markdown]
# ## A matrix through a pointer
#
# A pointer has no shape either, so there is no `a[row, col]`. A matrix is stored row by row, and
# you work out the index yourself. Before row `row` come `row` whole rows of `cols` elements each,
# so the element is
#
# ```cpp
# a[row * cols + col]
# ```
#
# ### Predict: one column too far
#
# A matrix has 4 rows and 6 columns, so its last column is number 5. A thread with no guard writes
# to row 1, column 6. Which element does it change? Answer with a pair, `(row, col)`.

# %%
### BEGIN SOLUTION
stray_element = (2, 0)
### END SOLUTION
lk.check("stray_element", stray_element)

# %% [markdown]
# Once you have answered, move `col` past the edge, and watch which element it reaches.

# %%
views.explore(drawings.flat_index, row=range(4), col=range(9))

# %% [markdown] tags=["spoiler"]
# It lands at the start of the next row. That is still inside the array, so even the tracer cannot
# call it out of bounds. You see only wrong numbers, or a race with that element's own thread. In C,
# guard the row and the column separately.

# %% [markdown]
# ## What Numba's indexing costs
#
# Here is the coalesced matrix product of lesson 05, in both languages. A has `k` columns, and B and
# C have `n`, so those are the numbers by which their rows are multiplied.

# %%
### PASTE matmul.coalesced coalesced_matmul

# %%
# %%cuda_c
# // C = A B, where A is m by k, B is k by n and C is m by n, each stored row by row.
# __global__ void matmul_c(const float *a, const float *b, float *c, int m, int k, int n) {
#     int col = blockIdx.x * blockDim.x + threadIdx.x;
#     int row = blockIdx.y * blockDim.y + threadIdx.y;
#     if (row < m && col < n) {
#         float total = 0.0f;
#         for (int i = 0; i < k; i++) {
#             total += a[row * k + i] * b[i * n + col];
#         }
#         c[row * n + col] = total;
#     }
# }

# %% [markdown]
# The two make the same loads in the same order, and do the same arithmetic on them. Recall from
# lesson 05 what Numba does with an index.
#
# ### Predict: the inner loop
#
# For each multiply-add, does Numba's loop run `"fewer"` instructions than C's, `"about as many"`,
# or `"several times as many"`?

# %%
### BEGIN SOLUTION
numba_instructions = "several times as many"
### END SOLUTION
lk.check("numba_instructions", numba_instructions)

# %% [markdown]
# Both languages are compiled to **PTX**, NVIDIA's portable assembly language. Once you have
# answered, run the next cell. It prints the PTX from one multiply-add of each loop to the next.
# You need only the first word of each line: `ld` is a load and `fma` is a multiply-add. All the
# rest is arithmetic on integers, and `s64` or `b64` says that they have 64 bits.

# %%
print("C\n" + drawings.one_turn(matmul_c))
print("\nNumba\n" + drawings.one_turn(coalesced_matmul))

# %% [markdown] tags=["spoiler"]
# Numba's extra instructions have three causes.
#
# - **A negative index counts from the end.** So each index that might be negative is tested, and
#   has the length added if it is. Those are the `shr` and `and` lines.
# - **A `range` is an object that hands out values.** The `setp` and `selp` lines keep its state.
# - **All its integers have 64 bits,** where C has that many only in addresses. A GPU works on 32 at
#   a time, so most of these lines become two or more instructions on the card.
#
# The first two also hide from the compiler that each address is a fixed step after the last. So it
# multiplies afresh in every iteration, where in C it only adds.

# %% [markdown]
# ### The same loop, made simpler
#
# You can shorten Numba's loop without leaving Python. An **unsigned** integer, such as `uint64`,
# cannot be negative, so Numba does not test it for an index that counts from the end. And a
# `while` loop, as in lesson 05, needs no `range`. The figure counts the instructions of all three
# loops. Its counts are averages, since the compiler unrolls a loop and several multiply-adds then
# share the loop's own instructions.


# %%
@cuda.jit
def unsigned_matmul(a, b, c):
    col, row = cuda.grid(2)
    if row < c.shape[0] and col < c.shape[1]:
        total, k = float32(0), uint64(0)
        while k < uint64(a.shape[1]):
            total += a[uint64(row), k] * b[k, uint64(col)]
            k += uint64(1)  # adding a plain 1, which is signed, would change the type of k
        c[row, col] = total


# %%
matmuls = {"Numba": coalesced_matmul, "Numba, unsigned": unsigned_matmul, "C": matmul_c}
views.picture(drawings.instruction_mix, kernels=matmuls)

# %% [markdown]
# Do the extra instructions cost time? This cell measures the three kernels on 1,024 × 1,024
# matrices. It also measures `axpy` in both languages, on 16 million elements.

# %%
# %%gpu
from functools import partial

import cupy as cp

from labkit.timing.gpu_timer import time_on_gpu


@cuda.jit
def axpy(alpha, x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] += alpha * x[i]


side, length, half = 1024, 2**24, np.float32(0.5)
squares = [cp.ones((side, side), cp.float32) for _ in range(3)]
vectors = [cp.ones(length, cp.float32) for _ in range(2)]
tiles, line = ((side // 16, side // 16), (16, 16)), (length // 256, 256)

jobs = {
    "matmul in Numba": partial(lk.launch(coalesced_matmul)[tiles], *squares),
    "matmul in Numba, unsigned": partial(lk.launch(unsigned_matmul)[tiles], *squares),
    "matmul in C": partial(lk.launch(matmul_c)[tiles], *squares, side, side, side),
    "axpy in Numba": partial(lk.launch(axpy)[line], half, *vectors),
    "axpy in C": partial(lk.launch(axpy_c)[line], half, *vectors, length),
}
for name, job in jobs.items():
    job()  # compiles the kernel
    print(f"{name:<26} {views.format_seconds(time_on_gpu(job).median):>8}")

# %% [markdown]
# Instructions cost time only where they are the limit. `axpy` waits for memory, and takes about the
# same time in either language. The matrix product finds most of its data in the caches, so the
# extra instructions make it several times slower.
#
# C's 32-bit indices have a drawback too. An `int` has 32 bits, so `row * cols` overflows in a
# matrix of more than about two billion elements. For those, use the 64-bit type `size_t`.
#
# ## Shared memory
#
# | In Numba | In CUDA C |
# | --- | --- |
# | `TILE = 32` | `constexpr int TILE = 32;` |
# | `@cuda.jit(device=True)` | `__device__`, and then the type that the function returns |
# | `tile = cuda.shared.array((TILE, TILE), float32)` | `__shared__ float tile[TILE][TILE];` |
# | `tile[y, x]` | `tile[y][x]`. The compiler knows this array's shape, so it takes two indices. |
# | `cuda.syncthreads()` | `__syncthreads();` |
#
# Recall the plan for $C = A^T A$ from lesson 07. Element `[row, col]` of C is the dot product of
# columns `row` and `col` of A. A block walks down the `m` rows of A, `TILE` rows at a time. At each
# step it fetches two tiles from those rows: the left one from the columns that start at `top`, and
# the right one from the block's own columns. Thread `(x, y)` fetches element `[y][x]` of each
# tile. It then adds up the products of column `y` of the left tile and column `x` of the right.
#
# ### Exercise: the tiled AᵀA in C
#
# Write the loop and the final store. The blocks are `TILE` × `TILE`, and the grid covers C. `m`
# and `n` need not be multiples of `TILE`, so guard the store, and fetch with
# `element_or_zero(a, m, n, which_row, which_column)`. You are welcome to translate your own
# `tiled_gram`.

# %%
# %%cuda_c
# constexpr int TILE = 32;
#
# // Element (row, col) of a matrix that is stored row by row, or zero past its edge.
# __device__ float element_or_zero(const float *matrix, int rows, int cols, int row, int col) {
#     return row < rows && col < cols ? matrix[row * cols + col] : 0.0f;
# }
#
# // C = A^T A, where A is m by n and C is n by n.
# __global__ void gram_c(const float *a, float *c, int m, int n) {
#     __shared__ float left_tile[TILE][TILE];
#     __shared__ float right_tile[TILE][TILE];
#     int x = threadIdx.x, y = threadIdx.y;
#     int top = blockIdx.y * TILE;  // the block's first row of C, which is a column of A
#     int row = top + y, col = blockIdx.x * TILE + x;
#
#     ### BEGIN SOLUTION
#     float total = 0.0f;
#     for (int start = 0; start < m; start += TILE) {
#         left_tile[y][x] = element_or_zero(a, m, n, start + y, top + x);
#         right_tile[y][x] = element_or_zero(a, m, n, start + y, col);
#         __syncthreads();
#         for (int k = 0; k < TILE; k++) {
#             total += left_tile[k][y] * right_tile[k][x];
#         }
#         __syncthreads();
#     }
#
#     if (row < n && col < n) {
#         c[row * n + col] = total;
#     }
#     ### END SOLUTION
# }

# %%
gram_in_c = lk.check(gram_c)
gram_in_c

# %% [markdown] tags=["solution"]
# **Solution.** It is lesson 07's kernel, line for line. C is `n` wide, so its element is
# `c[row * n + col]`. Most of the time goes on the inner loop, which has a constant length and reads
# shared arrays of constant shape. Numba's compiler can see through such a loop too, so here C gains
# far less than it did above.

# %% [markdown]
# A passing check predicts your kernel's time for a 1,024 × 1,024 matrix. Here it is beside the
# prediction for lesson 07's kernel.

# %%
from labkit.kernels.gram.by_column import tiled_gram

square, product = np.ones((1024, 1024), np.float32), np.zeros((1024, 1024), np.float32)
in_numba = lk.predict(tiled_gram)[(32, 32), (32, 32)](square, product)
views.compare({"tiled_gram": in_numba, "gram_c": gram_in_c})

# %% [markdown]
# ## Sixteen bytes at a time
#
# In lesson 09, `load4` fetched four floats with one instruction. C does that with a type. A
# `float4` is four floats side by side, named `.x`, `.y`, `.z` and `.w`, and it is loaded all at
# once:
#
# ```cpp
# float4 p = *reinterpret_cast<const float4 *>(x + k);
# ```
#
# Read this from the inside out.
#
# 1. `x + k` is a pointer to `x[k]`. Adding to a pointer moves it by whole elements.
# 2. `reinterpret_cast<const float4 *>(...)` says to treat that address as the address of a
#    `float4`.
# 3. The `*` in front loads what is there, so `p.x` is `x[k]` and `p.w` is `x[k + 3]`.
#
# The rules are those of lesson 09. The address must be **aligned**, which means a multiple of 16,
# or the GPU stops the kernel with an error. And all four elements must be inside the row.
#
# ### Exercise: `float4` dot products
#
# Each thread has one row of A and one of B. Before them come `row * length` elements, so they
# start at the pointers `x` and `y` below. `(size_t)x` is the address as a number, so `aligned`, a
# `bool`, says whether both rows start on a multiple of 16 bytes. If they do, take as many elements
# as you can in fours, and the rest one by one. If not, take them all one by one. Store the dot
# product in `out[row]`.

# %%
# %%cuda_c
# // out[row] is the dot product of that row of A with that row of B. Both are rows by length.
# __global__ void dots_c(const float *a, const float *b, float *out, int rows, int length) {
#     int row = blockIdx.x * blockDim.x + threadIdx.x;
#     if (row >= rows) {
#         return;
#     }
#     const float *x = a + row * length;  // x[k] is element k of this row of A
#     const float *y = b + row * length;
#     bool aligned = (size_t)x % 16 == 0 && (size_t)y % 16 == 0;
#
#     ### BEGIN SOLUTION
#     int tail = aligned ? length - length % 4 : 0;
#     float total = 0.0f;
#     for (int k = 0; k < tail; k += 4) {
#         float4 p = *reinterpret_cast<const float4 *>(x + k);
#         float4 q = *reinterpret_cast<const float4 *>(y + k);
#         total += p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w;
#     }
#     for (int k = tail; k < length; k++) {  // what the wide loads could not take
#         total += x[k] * y[k];
#     }
#     out[row] = total;
#     ### END SOLUTION
# }

# %%
lk.check(dots_c)

# %% [markdown] tags=["solution"]
# **Solution.** `tail` is where the wide loads stop: `length` rounded down to a multiple of 4, or 0
# for a row that is not aligned. The second loop takes whatever is left. The compiler does not make
# wide loads from plain `x[k]` by itself, because it cannot know that the pointer is aligned.

# %% [markdown]
# ## Outside the course
#
# To use a C kernel from Python without labkit, give its text to CuPy. `extern "C"` keeps the
# compiler from changing the kernel's name. CuPy does not check the types of the arguments, so say
# exactly which you mean.
#
# ```python
# kernel = cupy.RawKernel('extern "C" __global__ void saypx_c(...) { ... }', "saypx_c")
# kernel((blocks,), (256,), (np.float32(alpha), x, y, np.int32(n)))
# ```
#
# In a program that is all C, the host code has the steps of [lesson 14](14_host_code.ipynb). Put it
# in a file that ends in `.cu`, below the kernel, and compile that with NVIDIA's `nvcc`.
#
# ```cpp
# float *d_x, *d_y;
# size_t bytes = n * sizeof(float);
# cudaMalloc(&d_x, bytes);                                  // cuda.device_array
# cudaMalloc(&d_y, bytes);
# cudaMemcpy(d_x, x, bytes, cudaMemcpyHostToDevice);        // copy_to_device
# cudaMemcpy(d_y, y, bytes, cudaMemcpyHostToDevice);
# saypx_c<<<(n + 255) / 256, 256>>>(alpha, d_x, d_y, n);    // kernel[grid, block](...)
# cudaMemcpy(y, d_y, bytes, cudaMemcpyDeviceToHost);        // copy_to_host
# cudaFree(d_x);
# cudaFree(d_y);
# ```
#
# C raises no exceptions here. Each `cuda...` call returns an error code, which a real program must
# test, and `cudaGetLastError()` gives that of a launch. [From Numba to CUDA C](numba_to_cuda.ipynb)
# translates the rest of the course's vocabulary.
#
# ## To keep
#
# A kernel translates from Numba to C line by line, and the same things make it fast. A pointer has
# no shape, so you pass the sizes, write `row * cols + col`, and guard each axis. C is faster where
# index arithmetic is the limit, and there unsigned indices and simple loops win back most of the
# difference.

# %% tags=["learner"]
import labkit as lk

lk.progress("16")

# %% [markdown]
# **Next:** you can launch a kernel, find its limit and read its instructions. How close to cuBLAS
# can a matrix product of your own come? [17 · Your own fast matmul](17_own_matmul.ipynb)
