# %% [markdown]
# # 19 · Challenges
#
# So far each exercise has told you which technique to use, and has chosen the launch for you. Here
# you get only a specification. How fast can you make it?
#
# **You will be able to**
#
# - go from a specification to kernels and launches that are right at any size;
# - split a problem over several launches that share scratch memory;
# - find what limits your first version, and choose the next step yourself.
#
# **Time:** 10 minutes for the rules, then about 15 minutes a challenge for bronze and up to an hour
# for gold. The seven challenges are independent, so choose any. **Needs:** lessons
# [05](05_coalescing.ipynb), [06](06_tiled_matmul.ipynb) and [08](08_reductions.ipynb), and the
# launches of lesson [14](14_host_code.ipynb). For gold, also [09](09_vector_loads.ipynb),
# [12](12_register_tiling.ipynb) and [15](15_what_limits_it.ipynb), and for the matrix product's,
# [17](17_own_matmul.ipynb).

# %%
import math

import numpy as np

import labkit as lk
from labkit import cuda, float32, int32
from labkit.kernels.edges import element_or_zero, four_or_zero, store_four_inside, store_inside
from labkit.views.lessons.lesson_19 import medals

# %% [markdown]
# ## You write the launches too
#
# For each challenge you write one or more kernels, and a **host function**: a plain Python function
# that runs on the CPU and launches them. Its arguments are arrays that are already on the GPU.
#
# Here is one that adds up a vector. The blocks of a launch cannot wait for one another, but in the
# default stream a launch starts only when the one before it has ended. So the first launch leaves
# up to 1,024 partial sums in **scratch memory**, a temporary array on the GPU, and the second adds
# those up. It uses the same kernel: given an output of one element, a single thread steps through
# all of its input.


# %%
def blocks_for(length, per_block):
    """How many blocks it takes to cover `length` elements: the quotient, rounded up."""
    return math.ceil(length / per_block)


@cuda.jit
def partial_sums(x, sums):
    """sums[i] = x[i] + x[i + sums.size] + x[i + 2 * sums.size] + ..."""
    i = cuda.grid(1)
    if i < sums.size:
        total = float32(0)
        for k in range(i, x.size, sums.size):
            total += x[k]
        sums[i] = total


def add_up(x, out):
    sums = cuda.device_array(min(x.size, 1024), np.float32)
    partial_sums[blocks_for(sums.size, 256), 256](x, sums)
    partial_sums[1, 1](sums, out)


answer = cuda.device_array(1, np.float32)
add_up(cuda.to_device(np.ones(5000, np.float32)), answer)
answer.copy_to_host()

# %% [markdown]
# You can try your own host functions in the same way. `lk.check` and grading do not hand a host
# function to Python. They work through its text themselves, to list its launches. So a host
# function may use only this much Python:
#
# | A host function can | For example |
# | --- | --- |
# | Read an array's sizes, but not its values | `m, n = a.shape`, `x.size` |
# | Do arithmetic, and use constants | `n // TILE`, `min`, `max`, `math.ceil`, `math.isqrt` |
# | Choose and repeat | `if n % 4 == 0:`, `for step in range(3):`, `while` |
# | Make up to 256 MB of scratch memory | `cuda.device_array(n, np.int32)` |
# | Take a view of an array | `x[1:]`, `a.ravel()`, `x.reshape(m, n)` |
# | Make up to 32 launches | `kernel[grid, block](a, out, n)` |
# | Call your other plain functions, or itself | `blocks_for(n, 256)` |
#
# Every array is contiguous, in row-major order, and starts on a 16-byte boundary. A later row does
# so only if the rows' length is a multiple of 4. Scratch memory starts with unknown values, and so
# does an output unless the challenge says otherwise. An input must not be changed.
#
# Kernels may call the helpers that the first cell imports. Each has its own guard: past the
# matrix's last row or column, a load gives zero and a store does nothing. They do not guard
# against a negative `row` or `col`.
#
# | One element | Four neighbours in a row, from a `col` that is a multiple of 4 |
# | --- | --- |
# | `element_or_zero(matrix, row, col)` | `four_or_zero(matrix, row, col)`, which gives a tuple |
# | `store_inside(matrix, row, col, value)` | `store_four_inside(matrix, row, col, values)` |
#
# A kernel may also be in CUDA C, as in [lesson 16](16_cuda_c.ipynb), except on macOS, on
# Windows on ARM or in a browser, which cannot compile it. C gets only pointers, so pass it the
# sizes too:
#
# ```python
# copy_kernel = lk.cuda_c("""
# __global__ void copy(const float* x, float* out, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     if (i < n) out[i] = x[i];
# }
# """)
#
#
# def copy(x, out):
#     lk.launch(copy_kernel)[blocks_for(x.size, 256), 256](x, out, x.size)
# ```
#
# ## Medals
#
# The check first traces your launches on several shapes that you are not told, from a single
# element up, most of them not a multiple of any block size. If the output is always right and there
# is no fault, you have passed. In a class, that is the whole mark. Some shapes have millions of
# elements, so a version that leaves all the work to one thread is refused as too slow to trace.
#
# Then it finds the time of all your launches together, at the one large size that the challenge
# states. With a GPU the time is **measured**. Without one it is **predicted** for an H100, and the
# result says what limits each launch. A time within a medal's limit earns that medal. Each limit
# is the time of one of the course's kernels, as recorded on an H100, plus a margin. On another
# GPU those kernels are timed again, and set that card's limits.
#
# Choose a challenge to see its limits.

# %%
medals()

# %% [markdown]
# Get a simple version right first. Then change one thing at a time, and check again. For the
# details of a predicted time, line by line, show `lk.check(...).award.estimates[0]`, which is the
# prediction for the first launch, as in lesson 15. The second launch's is `estimates[1]`, and so
# on. A prediction can be off by tens of percent, so a predicted time earns a medal only with 15%
# to spare, or 21% where there is no compiler. Even so, a medal that is won or missed narrowly
# could go the other way on a real card.
#
# Each challenge has three hints, one for each medal: `lk.hint("transpose_challenge")` gives the
# next. If your work is graded, the last version that passed goes on the class's leaderboard.

# %% tags=["solution"]
from labkit import Matrix, Vector, load4, store4, unrolled
from labkit.kernels.matmul.patch import add_outer_product, clear
from labkit.kernels.reduction.shuffles import block_sum, warp_sum
from labkit.language.names import ALL_LANES, WARP, Array, Scalar

# %% [markdown]
# ## Transpose
#
# `a` is an m × n matrix of float32, and `out` is n × m. Set `out[j, i] = a[i, j]`.
#
# In NumPy: `out[:] = a.T`. Timed at m = n = 4,096.

# %% [markdown] tags=["solution"]
# **Solutions.** Bronze coalesces its loads but not its stores. Silver turns each tile in shared
# memory, so that both are coalesced, but it tests the edges and works out an address for every 4
# bytes that it moves. Gold does that once for 16 bytes. The first cell holds bronze and silver, and
# the second holds gold.

# %% tags=["solution"]
### PASTE challenges.transpose transpose_elements bronze_transpose transpose_tiles silver_transpose

# %%
### BEGIN SOLUTION
### PASTE challenges.transpose transpose_fours gold_transpose
### STARTER
# # Define your kernels here, and launch them in the function below.
#
#
# def transpose_challenge(a, out):
#     pass  # YOUR CODE HERE
### END SOLUTION
### RENAME gold_transpose TO transpose_challenge

# %%
lk.check(transpose_challenge)

# %% [markdown]
# ## Stencil
#
# A **stencil** computes each point of a grid from the same pattern of neighbours. This one is the
# step at the heart of a simulation of heat flow. `u` and `out` are float32 arrays of shape
# (nz, ny, nx). Add up a point's six neighbours, and subtract six times the point:
#
# ```text
# out[z, y, x] = u[z, y, x - 1] + u[z, y, x + 1]
#              + u[z, y - 1, x] + u[z, y + 1, x]
#              + u[z - 1, y, x] + u[z + 1, y, x] - 6 * u[z, y, x]
# ```
#
# In place of a neighbour that lies outside the array, use `u[z, y, x]` itself. Timed at
# nz = ny = nx = 256.

# %% [markdown] tags=["solution"]
# **Solutions.** Bronze and silver differ only in which index runs along a warp. Neither needs
# shared memory, since the caches already hold a point's neighbours. Gold works out seven addresses
# for four points, where silver does so for one. Its host function falls back on silver when the
# rows do not start on 16-byte boundaries.

# %% tags=["solution"]
### PASTE challenges.stencil laplacian_at stencil_rows bronze_stencil stencil_points silver_stencil

# %%
### BEGIN SOLUTION
### PASTE challenges.stencil stencil_fours gold_stencil
### STARTER
# # Define your kernels here, and launch them in the function below.
#
#
# def stencil_challenge(u, out):
#     pass  # YOUR CODE HERE
### END SOLUTION
### RENAME gold_stencil TO stencil_challenge

# %%
lk.check(stencil_challenge)

# %% [markdown]
# ## Convolution
#
# A **convolution** replaces each pixel by a weighted sum of the pixels around it. `out` is m × n,
# `weights` is always 7 × 7, and `image` is (m + 6) × (n + 6), so every window lies inside it. All
# are float32.
#
# $$\text{out}[r, c] = \sum_{i=0}^{6} \sum_{j=0}^{6} \text{weights}[i, j] \cdot
# \text{image}[r + i, c + j]$$
#
# In NumPy: `out[r, c] = (weights * image[r : r + 7, c : c + 7]).sum()`. Timed at m = n = 2,048.

# %% [markdown] tags=["solution"]
# **Solutions.** Each pixel is used 49 times, so this is the matmul ladder again. Bronze reads
# global memory for every use. Silver reads a shared tile, which includes the **halo**: the six
# extra rows and columns that the block's last outputs need. Gold keeps a column of pixels in
# registers, and uses each for up to seven outputs.

# %% tags=["solution"]
### PASTE challenges.convolution WIDTH HALO TILE_ROWS convolve_directly bronze_convolution


### PASTE challenges.convolution fill_tile convolve_tiles silver_convolution

# %%
### BEGIN SOLUTION
### PASTE challenges.convolution STRIP STRIP_PIXELS convolve_strips gold_convolution
### STARTER
# # Define your kernels here, and launch them in the function below.
#
#
# def convolution_challenge(image, weights, out):
#     pass  # YOUR CODE HERE
### END SOLUTION
### RENAME gold_convolution TO convolution_challenge

# %%
lk.check(convolution_challenge)

# %% [markdown]
# ## Histogram
#
# A **histogram** counts how often each value occurs. `values` holds n int32 numbers from 0 to 255.
# `counts` holds 256 int32 numbers, and starts at zero. Make `counts[v]` the number of times that
# `v` occurs in `values`.
#
# In NumPy: `counts[:] = np.bincount(values, minlength=256)`. Timed at n = 2²⁴, about 17 million,
# with every value equally likely.

# %% [markdown] tags=["solution"]
# **Solutions.** Each step makes fewer atomics on global memory. Bronze makes one for each value,
# and that is its limit. Silver gives each block its own copy of the bins in shared memory, which is
# called **privatisation**. Gold is silver's kernel with another launch: 264 blocks in place of
# 16,384.

# %% tags=["solution"]
### PASTE challenges.histogram BINS count_globally bronze_histogram count_in_blocks silver_histogram

# %%
### BEGIN SOLUTION
### PASTE challenges.histogram gold_histogram
### STARTER
# # Define your kernels here, and launch them in the function below.
#
#
# def histogram_challenge(values, counts):
#     pass  # YOUR CODE HERE
### END SOLUTION
### RENAME gold_histogram TO histogram_challenge

# %%
lk.check(histogram_challenge)

# %% [markdown]
# ## Scan
#
# A **scan**, or prefix sum, gives the running total of a vector: `[3, 1, 4, 1]` becomes
# `[3, 4, 8, 9]`. `x` and `out` each hold n int32 numbers. Set `out[i] = x[0] + x[1] + ... + x[i]`.
# No sum is too large for an int32.
#
# In NumPy: `out[:] = np.cumsum(x)`. Timed at n = 2²⁴. One block cannot see another's sums, so
# expect to need more than one launch.

# %% [markdown] tags=["solution"]
# **Solutions.** All three cut `x` into stretches. An element's running total is the one within its
# stretch, plus the totals of all the stretches before it. Bronze gives a stretch to a thread, and
# silver to a block. Both read and write n elements twice. Gold finds the totals first, so it reads
# n elements twice but writes them once.

# %% tags=["solution"]
### PASTE challenges.scan scan_in_threads add_earlier bronze_scan


### PASTE challenges.scan WARPS block_scan scan_in_blocks silver_scan

# %%
### BEGIN SOLUTION
### PASTE challenges.scan next_four sum_stretches scan_stretches gold_scan
### STARTER
# # Define your kernels here, and launch them in the function below.
#
#
# def scan_challenge(x, out):
#     pass  # YOUR CODE HERE
### END SOLUTION
### RENAME gold_scan TO scan_challenge

# %%
lk.check(scan_challenge)

# %% [markdown]
# ## Matrix times vector
#
# `a` is an m × n matrix, `x` has n elements, and `y` has m. All are float32. Set `y[i]` to the dot
# product of row `i` of `a` with `x`.
#
# In NumPy: `y[:] = a @ x`. Timed at m = 1,024 and n = 16,384: few rows, but long ones.

# %% [markdown] tags=["solution"]
# **Solutions.** Each element of `a` is used once, so there is nothing to reuse, and the aim is to
# keep memory busy. That takes many loads on their way at once. Bronze launches 1,024 threads,
# silver 32 times as many, and gold 256 times as many, each with 16-byte loads.

# %% tags=["solution"]
### PASTE challenges.matvec matvec_in_threads bronze_matvec matvec_in_warps silver_matvec

# %%
### BEGIN SOLUTION
### PASTE challenges.matvec matvec_in_blocks gold_matvec
### STARTER
# # Define your kernels here, and launch them in the function below.
#
#
# def matvec_challenge(a, x, y):
#     pass  # YOUR CODE HERE
### END SOLUTION
### RENAME gold_matvec TO matvec_challenge

# %%
lk.check(matvec_challenge)

# %% [markdown]
# ## Matrix multiply
#
# `a` is m × k, `b` is k × n, and `c` is m × n. All are float32. Set `c` to the product of `a` and
# `b`, to float32's accuracy. You may copy in kernels that you wrote in earlier lessons.
#
# In NumPy: `c[:] = a @ b`. Timed at m = k = n = 2,048.

# %% [markdown] tags=["solution"]
# **Solutions.** Bronze is the kernel of [lesson 05](05_coalescing.ipynb), and silver is that of
# [lesson 06](06_tiled_matmul.ipynb), each on blocks of 16 × 16 threads. Gold is the kernel with
# 16-byte loads from [lesson 12](12_register_tiling.ipynb).

# %%
### BEGIN SOLUTION
### PASTE matmul.wide_loads TILE SPAN DEPTH SIDE THREADS PADDED wide_matmul


### PASTE challenges.matmul gold_matmul
### STARTER
# # Define your kernels here, and launch them in the function below.
#
#
# def matmul_challenge(a, b, c):
#     pass  # YOUR CODE HERE
### END SOLUTION
### RENAME gold_matmul TO matmul_challenge

# %%
lk.check(matmul_challenge)

# %% tags=["learner"]
import labkit as lk

lk.progress("19")

# %% [markdown]
# ## To keep
#
# The launch is part of the design: how many threads there are, and what each one takes, can matter
# as much as the kernel's body. When blocks need one another's results, end the launch and pass the
# results on in scratch memory. Start from a simple version that is right, find what limits it, and
# change only that.
#
# ## Going further
#
# - Work out the least time for your challenge: the bytes of its inputs and outputs, divided by the
#   card's memory bandwidth from [lesson 02](02_honest_timing.ipynb). How close is your best?
# - Write your best kernel again in CUDA C. Does it still need the same techniques for its medal?
# - Take a slow loop from a program of your own. Write its specification in NumPy, and treat it as
#   the eighth challenge.
