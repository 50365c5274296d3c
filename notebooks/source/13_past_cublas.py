# %% [markdown]
# # 13 · Past cuBLAS
#
# SGEMM, the float32 product of cuBLAS, already keeps most of the card's float32 arithmetic units
# busy. Can a kernel written in Python be much faster than that, and give up no accuracy for it?
#
# **You will be able to**
#
# - multiply matrices on tensor cores, from a Numba kernel;
# - get float32 accuracy out of float16 products;
# - tell rounding errors that cancel from errors that add up, and remove the second kind;
# - say on which inputs and which cards the method fails, and what to do then.
#
# **Time:** about 60 minutes, and 15 more for the optional "Going further". **Needs:** [08 ·
# Reductions](08_reductions.ipynb) and [12 · Register tiling](12_register_tiling.ipynb).

# %%
from functools import partial

import numpy as np

import labkit as lk
from labkit import Matrix, Vector, cuda, float32, mma, pack_halves, views
from labkit.kernels.tensor import one_warp
from labkit.kernels.tensor.products import Sums, Words
from labkit.views.lessons import lesson_13 as drawings

# %% [markdown]
# ## Another way to multiply
#
# Beside its float32 units, each SM has **tensor cores**, which do nothing but multiply small
# matrices. They do not accept float32 inputs. Of the shorter formats that they do accept, we use
# **float16**. A number's **significant bits** are its binary digits, counted from the first that
# is not zero. A float32 keeps 24 of them, or about seven decimal digits, and a float16 keeps 11,
# or about three. By NVIDIA's specifications, with float16 inputs an H100's tensor cores are over
# ten times as fast as its float32 units, and they still add up the products in float32.
#
# One instruction, `mma` (matrix multiply and add), computes $AB + C$ for a 16 × 16 $A$ and a 16 ×
# 8 $B$ and $C$. That is 16 × 16 × 8 = 2,048 multiply-adds. All 32 lanes of a warp must call it
# together. The three matrices are spread over the lanes' registers, and the part that one lane
# holds is called its **fragment**. The hardware fixes which lane holds which elements. Choose a
# `lane` to see its three fragments.

# %%
views.explore(drawings.fragments, lane=range(32))

# %% [markdown]
# A register is one 4-byte word, so it holds two float16 numbers. `pack_halves(x, y)` rounds two
# float32 numbers to float16, and puts them in one word. A lane's fragment of $A$ is 8 elements, so
# it is a tuple of four words. Its fragment of $B$ is 4 elements, or two words. Its fragment of $C$
# is a tuple of four float32 sums. `mma(a, b, c)` takes these three tuples and returns the new
# sums. (`Words` and `Sums` in the code are only notes for the reader.)
#
# Compare the code below with the picture. `cuda.laneid` is a thread's number in its warp, from 0
# to 31.
#
# - Four consecutive lanes share a row of $A$, so a lane's first row is `laneid // 4`.
# - Each of the four takes two neighbouring columns, so its first column is `2 * (laneid % 4)`.
#   Lane 5, for example, starts at row 1 and column 2.
# - Those pairs cover the top left 8 × 8 quarter of $A$. The lane takes the same pair in the other
#   three quarters: 8 rows down, 8 columns to the right, and both.
# - $C$ follows the same rule, but has only 8 columns, so a lane has two pairs.
#
# `top`, `left` and `start` say where in the whole matrix the piece begins: at which row of `c`, at
# which column of `c`, and at which $k$.

# %%
### PASTE tensor.one_warp a_fragment store_fragment

# %% [markdown]
# ### Exercise: a product on tensor cores
#
# Each block is one warp, and computes the 16 × 8 tile of `c` whose first element is
# `c[top, left]`. The shapes are whole numbers of tiles, so you need no guards.
#
# 1. Write `b_fragment` from the picture. A lane's four elements of $B$ lie in one column. Return
#    them as two words, in order of their rows.
# 2. Write the loop that walks along $k$. Each iteration handles 16 values of $k$ with one `mma`,
#    and keeps the new sums in `total`.
#
# This `mma` needs a card of the Ampere generation or later. (NVIDIA numbers its generations by
# **compute capability**, and Ampere's is 8.0.) The tracer imitates an H100's tensor cores to the
# last bit, so you need no card at all.

# %%
### EXERCISE tensor.one_warp b_fragment half_matmul


lk.check(half_matmul)

# %% [markdown] tags=["solution"]
# **Solution.** B follows the same rule as A with rows and columns exchanged: `laneid // 4` picks
# the column, and `2 * (laneid % 4)` the first row. In both, a word holds two neighbours along $k$.
# No lane has all that it needs for its own four sums. The tensor core reads the fragments of all
# 32 lanes, which is why the whole warp must call `mma` at once.

# %% [markdown]
# How accurate is the answer? We compare it with the same product in float64, and give the
# **relative error**: the size of the difference, divided by the size of the true result. An error
# of $10^{-6}$ means about six correct digits. The experiments use the course's copies of the
# kernels, in `one_warp`; put your own in their place when they pass.

# %%
rng = np.random.default_rng(13)


def one_tile(kernel, *operands):
    c = np.empty((16, 8), np.float32)
    lk.trace(kernel)[1, 32](*operands, c).raise_on_fault()
    return c


def error(c, a, b):
    """How far c is from A B, as a share of its size."""
    exact = a.astype(np.float64) @ b.astype(np.float64)
    return float(np.linalg.norm(c - exact) / np.linalg.norm(exact))


a, b = rng.standard_normal((16, 1024), np.float32), rng.standard_normal((1024, 8), np.float32)
print(f"a float32 loop  {error(drawings.float32_loop(a, b), a, b):.1e}")
print(f"float16 inputs  {error(one_tile(one_warp.half_matmul, a, b), a, b):.1e}")

# %% [markdown]
# Rounding the inputs to float16 has cost half of the correct digits. The TF32 format of lesson 11
# keeps the same 11 significant bits, and loses as much. But a float32 loop is not exact either,
# since it rounds at every addition. So we need not keep all 24 bits of the inputs, but only enough
# that rounding them adds less error than the loop does. Slide `bits` to find how many that is. It
# depends on $K$, the number of terms in each sum, which `k` sets. (The plot also marks *bfloat16*,
# a format that keeps only 8.)

# %%
views.explore(drawings.precision, bits=range(4, 24), k=[16, 64, 256, 1024, 4096])

# %% [markdown]
# ## Two halves
#
# For sums of a thousand terms, about 20 bits are enough. With 22, even a sum of 16 terms gets only
# about twice the loop's error, and two float16 numbers can hold 22 bits.
#
# Think of how you multiply 47 by 83 by hand: you split them into 40 + 7 and 80 + 3, multiply
# single digits, and add the results. Likewise we round $x$ to float16 to get its **high half**,
# which has the first 11 bits. Then we round the remainder, $x - x_\text{high}$, to get its **low
# half**, which has the next 11:
#
# $$x \approx x_\text{high} + 2^{-11} x_\text{low}$$
#
# The factor $2^{-11}$ is there because float16 loses bits on very small numbers, and the remainder
# is about $2^{11}$ times smaller than $x$. So we multiply the remainder by $2^{11}$ before we
# round it, and the factor undoes that. Multiplying by a power of two only moves the binary point,
# and so adds no error.

# %%
LOW_UNIT = 2**-11


def split(x):
    """Two float32 arrays, each holding only numbers that float16 can hold."""
    high = x.astype(np.float16).astype(np.float32)
    low = ((x - high) / LOW_UNIT).astype(np.float16).astype(np.float32)
    return high, low


high, low = split(np.float32(np.pi))
print(f"float32 {np.float32(np.pi):.7f}   high {high:.7f}   both {high + LOW_UNIT * low:.7f}")

# %% [markdown]
# The two halves hold at least 22 of the 24 bits. Split both matrices, and multiply out:
#
# $$AB \approx A_\text{high} B_\text{high}
#   + 2^{-11} A_\text{high} B_\text{low} + 2^{-11} A_\text{low} B_\text{high}
#   + 2^{-22} A_\text{low} B_\text{low}$$
#
# ### Predict: how many products?
#
# Each term is a float16 product, and each costs the same. How many must we compute, for an answer
# that is good to about 22 bits?

# %%
### BEGIN SOLUTION
products_needed = 3
### END SOLUTION
lk.check("products_needed", products_needed)

# %% [markdown]
# ### Exercise: add up the products
#
# The kernel gets both halves of both matrices, as `split` makes them, and is launched as before.
# It should store $AB$, good to about 22 bits. `fragment_of_b` is the course's copy of
# `b_fragment`, and `plus(x, y, scale)`, below, adds `scale` times one tuple of sums to another. If
# you want a plan, open the explanation that follows.

# %% [markdown] tags=["spoiler"]
# Compute the first three terms with `mma`. The fourth is no larger than the error that the halves
# already have. Keep one tuple of sums for high × high. The two **cross products**, high × low and
# low × high, have the same factor, so they can share a second tuple. After the loop, join the two
# with `plus` and the factor `LOW_UNIT`, and store the result with `store_fragment`.

# %%
from labkit.kernels.tensor.one_warp import b_fragment as fragment_of_b

### PASTE tensor.one_warp plus

# %%
### EXERCISE tensor.one_warp split_matmul
### REPLACE "from three products" WITH "from the halves"
### RENAME b_fragment TO fragment_of_b


lk.check(split_matmul)

# %% [markdown] tags=["solution"]
# **Solution.** Four fragments feed three products, so the loads only double while the arithmetic
# trebles. The cross products need sums of their own because they are $2^{11}$ times too large
# until `plus` scales them down once at the end.


# %%
def compare(a, b):
    one = error(one_tile(one_warp.half_matmul, a, b), a, b)
    both = error(one_tile(one_warp.split_matmul, *split(a), *split(b)), a, b)
    print(f"high halves alone {one:.1e}, both halves {both:.1e}: a gain of {one / both:.1f}×")
    return one / both


assert compare(a, b) > 100

# %% [markdown]
# ## Another kind of data
#
# Those inputs were drawn from a normal distribution, so they had both signs. Plenty of real data
# is all positive: pixels, counts, probabilities.
#
# ### Predict: the gain on positive data
#
# Take numbers between 0 and 1, and sums of $K = 4096$ terms. About how many times smaller is the
# error with both halves than with the high halves alone: `1`, `30` or `300`?

# %%
### BEGIN SOLUTION
gain_on_positive = 1
### END SOLUTION
lk.check("gain_on_positive", gain_on_positive)

# %%
p, q = rng.random((16, 4096), np.float32), rng.random((4096, 8), np.float32)
gain = compare(p, q)

# %% tags=["solution"]
assert gain < 2

# %% [markdown] tags=["spoiler"]
# Using both halves has gained almost nothing. The inputs are good to 22 bits, so the error must
# come from the additions.

# %% [markdown]
# To see how a tensor core adds, we give it a product with just two terms that are not zero:
# $2^{12} \times 2^{11} + 0.75 \times 1$, which is $2^{23} + 0.75$. A float32 cannot hold that,
# since from $2^{23}$ upwards all of its 24 bits are needed for the whole part. Which whole number
# comes out?

# %%
row, column = np.zeros((16, 16), np.float32), np.zeros((16, 8), np.float32)
row[0, :2], column[:2, 0] = (2**12, 0.75), (2**11, 1)
rounded, chopped = np.float32(2**23) + np.float32(0.75), one_tile(one_warp.half_matmul, row, column)
print(f"float32 gives 2²³ + {rounded - 2**23}, and a tensor core 2²³ + {chopped[0, 0] - 2**23}")

# %% tags=["solution"]
assert chopped[0, 0] < rounded

# %% [markdown]
# Ordinary float32 arithmetic *rounds* to the nearest number that it can hold. That is too high as
# often as too low, so over $K$ additions the errors mostly cancel, and their total grows only like
# $\sqrt{K}$. A tensor core **truncates**: it drops the bits that do not fit. On positive data
# every addition is then slightly too low, nothing cancels, and the total error grows like $K$.
#
# The larger a sum is, the more its dropped bits are worth. So the cure is to let the tensor core
# compute only short sums, and to add those to the large running total with ordinary float32
# additions.
#
# ### Exercise: move the sum outside
#
# Start from a copy of your `split_matmul`. Change it so that each `mma` of the high halves adds up
# only its own 16 terms, and ordinary float32 arithmetic, through `plus`, adds that result to the
# running total. The check uses positive data with $K$ up to 1,024.

# %%
### EXERCISE tensor.one_warp careful_matmul
### RENAME b_fragment TO fragment_of_b


lk.check(careful_matmul)

# %% [markdown] tags=["solution"]
# **Solution.** One line changes. Each `mma` of the high halves starts from zero, so it truncates
# only a sum of 16 terms, and `plus` adds that to the total with proper rounding. The cost is four
# float32 additions in each lane, in each iteration. `cross` is still truncated, but its error is
# divided by $2^{11}$ along with the rest of it.

# %%
methods = {
    "one product": lambda a, b: one_tile(one_warp.half_matmul, a, b),
    "three products": lambda a, b: one_tile(one_warp.split_matmul, *split(a), *split(b)),
    "a float32 loop": drawings.float32_loop,
    "summed outside": lambda a, b: one_tile(one_warp.careful_matmul, *split(a), *split(b)),
}
lengths = [64, 256, 1024, 4096]
exact = {k: p[:, :k].astype(np.float64) @ q[:k] for k in lengths}
errors = {
    name: {k: method(p[:, :k], q[:k]) / exact[k] - 1 for k in lengths}
    for name, method in methods.items()
}
assert (errors["three products"][4096] < 0).all()  # every element is too small
assert 2 * abs(errors["summed outside"][4096]).mean() < abs(errors["a float32 loop"][4096]).mean()
views.explore(partial(drawings.drift, errors), k=lengths)

# %% [markdown]
# On the left is each method's typical error as the sums get longer. On the right, each dot is the
# error of one element of C, and a dot to the left of zero is a result that is too small. "Summed
# outside" is the course's copy of `careful_matmul`.
#
# We aimed to match a float32 loop, and we have beaten it. The loop rounds its running total $K$
# times, and ours does so only once for every 16 terms. Fewer roundings of a large total is also
# why a tree summed more accurately than a loop in lesson 08.
#
# ## Feeding the tensor cores
#
# Our one-warp kernel is accurate but very slow, because its tensor core spends nearly all its time
# waiting for global memory. labkit's fast kernel does the same arithmetic with the tiling of
# lesson 12. Its block tile is 128 × 128, and each warp computes a 64 × 32 warp tile, as 16 tiles
# of 16 × 8. Three things are new.
#
# - **Packing.** A separate kernel first splits every element into its halves, once, and stores
#   them in the order in which the main kernel will read them. For $n \times n$ matrices that takes
#   about $n^2$ operations, which is little beside the product's $2n^3$.
# - **Asynchronous copies.** The instruction `cp.async` copies from global to shared memory while
#   the thread goes on with other work. The tiles of A and B for one stretch of $k$ are called a
#   **stage**. Shared memory has three **slots**, each with room for one stage, and uses them in
#   rotation: while one stage is multiplied, the next two are being copied. This extension of
#   double buffering is called a **pipeline**.
# - **Fragment loads.** One instruction, `ldmatrix`, gives all 32 lanes their fragments from shared
#   memory.
#
# Here is the main loop of that kernel, for you to read. You need not write it.
#
# | Name | Meaning |
# | --- | --- |
# | `a`, `b` | The block's packed parts of A and B. A stage of each is `STAGE_WORDS` words. |
# | `ring` | The three slots. A shared array of length 0 gets its size from the launch. |
# | `slot_of` | Where a stage starts in `ring`. Its part of A comes first, then its part of B. |
# | `request_stage` | Starts to copy a stage. The loop keeps `AHEAD` = 2 stages ahead. |
# | `wait_copies(n)` | Waits until at most `n` stages are still being copied. `IN_FLIGHT` is 1. |
# | `add_steps` | The body of your last exercise's loop, for each of the warp's 16 tiles. |
# | `total`, `cross` | The lane's sums of high × high, and of the other two products. |
# | `chunk` | Picks 8 of a stage's 32 values of $k$. An `mma` takes 16, so the loop goes in twos. |
# | `y`, `x` | Where the warp tile lies in the block tile. |

# %%
from labkit import uint32, unrolled, wait_copies
from labkit.kernels.tensor.layout import CHUNK, DEPTH, STAGE_WORDS
from labkit.kernels.tensor.pipelined import AHEAD, IN_FLIGHT, SLOTS, add_steps
from labkit.kernels.tensor.stages import request_stage, slot_of

### PASTE tensor.pipelined pipelined_loop

# %% [markdown]
# ## Where the method fails
#
# float16 has a small **range** as well as few bits. It cannot hold numbers above 65,504, and it
# starts to lose bits below $6 \times 10^{-5}$. So packing first multiplies each row of $A$, and
# each column of $B$, by a **scale**: a power of two that brings its largest element close to
# $2^{14}$, near the top of that range. Every term of $C_{ij}$ is then multiplied by the same two
# scales, those of row $i$ and column $j$. Dividing $C_{ij}$ by them at the end gives the true
# result.
#
# ### Predict: what scaling cannot save
#
# Which $A$ still loses elements in float16, even after that scaling? One whose elements are all
# near $10^{15}$ (`"all huge"`), one whose rows run from $10^{-15}$ to $10^{15}$ in size
# (`"rows differ"`), or one whose columns do (`"columns differ"`)?
#
# The cell after the check tries all three, and prints each relative error. Its code is folded,
# since it contains the answer; run it as usual.

# %%
### BEGIN SOLUTION
beyond_scaling = "columns differ"
### END SOLUTION
lk.check("beyond_scaling", beyond_scaling)


# %% tags=["spoiler"]
def scaled_product(a, b):
    """Scale, split, multiply, and undo the scales."""
    # ceil(log2(x)) is the exponent of the next power of two up from x. Scale that to 2¹⁴.
    row_scales = 2 ** (14 - np.ceil(np.log2(abs(a).max(axis=1, keepdims=True))))
    col_scales = 2 ** (14 - np.ceil(np.log2(abs(b).max(axis=0, keepdims=True))))
    c = one_tile(one_warp.careful_matmul, *split(a * row_scales), *split(b * col_scales))
    return c / row_scales / col_scales


u, v = a[:, :64], b[:64]
down, along = np.logspace(-15, 15, 16, dtype="f")[:, None], np.logspace(-15, 15, 64, dtype="f")
cases = {
    "all huge": (u * 1e15, v),
    "rows differ": (u * down, v),
    "columns differ": (u * along, v / along[:, None]),  # so that every term of a sum matters
}
found = {name: error(scaled_product(*pair), *pair) for name, pair in cases.items()}
print(*(f"{name:16}{value:.1e}" for name, value in found.items()), sep="\n")
assert found["all huge"] < 1e-6 and found["rows differ"] < 1e-6 and found["columns differ"] > 0.5

# %% [markdown] tags=["spoiler"]
# When the columns differ, not one digit is right. Each row then holds both huge and tiny numbers,
# and scaling for the huge ones turns the tiny ones into zeros. In this test the tiny elements of
# $A$ are multiplied by huge elements of $B$, so their terms mattered as much as any.

# %% [markdown]
# A kernel that is only usually right is of no use, so labkit's kernel guards against such input:
#
# 1. It first looks at a small sample of $A$ and $B$. If huge columns of $A$ meet tiny rows of $B$,
#    as here, it divides each column $k$ of $A$ by a power of two, and multiplies row $k$ of $B$ by
#    the same number. That evens out the sizes, and leaves every term $A_{ik} B_{kj}$ as it was.
# 2. Packing counts the numbers that are still too small for their two halves to hold.
# 3. Those counts bound the error that the lost bits could cause. A result is flagged if that bound
#    is too large beside it for float32 accuracy, or if it involves an infinity.
# 4. A last kernel computes the flagged results again without splitting them: a few at a time in
#    plain float32, or a whole tile in float64.
#
# ### The complete product
#
# Here is the complete product, with packing, the main loop above and these four steps, on the same
# three cases.

# %%
from labkit.gpu.card import current_card
from labkit.kernels.tensor.frame import tensor_kernel
from labkit.kernels.tensor.pipelined import SHARED_BYTES
from labkit.linalg.tensor_product import MainLoop, tensor_matmul

loop = MainLoop(tensor_kernel(pipelined_loop, 64, 32), shared_bytes=SHARED_BYTES)
if current_card().capability >= (8, 0):  # the tracer counts as such a card
    for name, pair in cases.items():
        c = np.empty((16, 8), np.float32)
        tensor_matmul(loop, *pair, c)
        print(f"{name:16}{error(c, *pair):.1e}")
        assert error(c, *pair) < 1e-6
else:
    print("This card is older than Ampere, so it cannot run this kernel.")

# %% [markdown]
# All three are now right. Input that no scaling can save is right too, but slower, since its
# results are computed twice.
#
# ## The whole ladder
#
# Here is every matrix product of the course so far. The first three tensor-core rungs do the
# arithmetic of your three exercises, on large tiles but with no pipeline. "Pipelined" adds the
# pipeline. "Warpgroups" uses an instruction that only the H100's generation has. With it four
# warps, called a **warpgroup**, multiply straight from shared memory. The times of these rungs all
# include scaling, packing and checking. With a GPU, this cell compiles and times every rung, so
# give it a while.

# %%
views.ladder("matmul", at="4096³")

# %% [markdown]
# Slide the size down, and cuBLAS wins: on a small product, packing and the extra launches take
# longer than the tensor cores save. The card matters too. By their specifications, the tensor
# cores of a GeForce gaming card are only two to four times as fast as its float32 units, which
# leaves little or no gain after three products. And if three or four correct digits are enough for
# you, cuBLAS with TF32 is faster still. So compare errors as well as speeds:

# %%
rivals = ["three_products", "warpgroup", "pipelined", "tf32"]
views.sizes("matmul_accuracy", only=rivals, at="positive, K = 4096", show="error")

# %% [markdown]
# Our kernels are more accurate than SGEMM only because they round long sums less often. Where
# there is nothing to sum, as in a product with the identity matrix, SGEMM is exact, and the two
# halves can lose the last bit or two.
#
# You need not choose by hand. `lk.matmul` uses this lesson's kernels on the cards and shapes where
# they win. Elsewhere it calls cuBLAS, or a simpler kernel if the result is small. Here it is beside
# CuPy's `@`, which calls SGEMM.

# %%
# %%gpu
import cupy as cp

generator = cp.random.default_rng(0)
x, y = (generator.standard_normal((4096, 4096), dtype=cp.float32) for _ in range(2))
truth = x.astype(cp.float64) @ y.astype(cp.float64)
for label, product in [("x @ y", lambda: x @ y), ("lk.matmul(x, y)", lambda: lk.matmul(x, y))]:
    seconds = lk.measure(product).median
    miss = float(cp.linalg.norm(product() - truth) / cp.linalg.norm(truth))
    print(f"{label:16}{views.format_seconds(seconds):>9} by the wall clock, error {miss:.1e}")

# %% tags=["learner"]
import labkit as lk

lk.progress("13")

# %% [markdown]
# ## To keep
#
# Tensor cores are much faster than the float32 units, and three float16 products on them can
# replace one float32 product. They truncate their sums, and on positive data those errors add up,
# so keep the running total in ordinary float32. A fast method that fails on some inputs must
# detect them, and compute them another way.
#
# ## Going further
#
# Move the slider through the kinds of data. Does the time depend on the data? It rises when many
# results are flagged and computed again. In the labels, a *decade* is a factor of ten in size, so
# "30 decades along K" is the case that we called "columns differ".

# %%
views.ladder("matmul_accuracy", only=["pipelined", "warpgroup"], at="normal")

# %% [markdown]
# - Delete the barrier from `pipelined_loop` and run that cell and the complete product again. What
#   does the tracer report? Put it back, and try `wait_copies(2)`. If you have a GPU, first start
#   labkit with the environment variable `LABKIT_DEVICE` set to `cpu`, so that the tracer does the
#   running.
# - Read `labkit/kernels/tensor/warpgroup.py`. Its tensor cores are seldom idle, so packing is a
#   real share of the time that is left. What would you try next?
#
# The scheme is due to Hiroyuki Ootomo and Rio Yokota, "Recovering single precision accuracy from
# Tensor Cores while surpassing the FP32 theoretical peak performance" (2022).
#
# The [table from Numba to CUDA C](numba_to_cuda.ipynb) shows how to write these kernels in C++.
#
# **Next:** you can now write fast kernels, but `lk.check` and `lk.launch` have done nearly all the
# launching. How do you use a kernel in a program of your own? [14 · Host code](14_host_code.ipynb)
