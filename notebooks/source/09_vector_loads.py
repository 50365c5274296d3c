# %% [markdown]
# # 09 · Vector loads
#
# You need 262,144 dot products, each of two vectors of length 16. You may hear that loading two
# numbers with one instruction will double your speed, and loading four will quadruple it. Will it?
#
# **You will be able to**
#
# - load 8 or 16 bytes in one instruction, and find that instruction in the compiler's output;
# - keep such loads correct for any length and any starting address;
# - share a short vector among a few threads, or store the data so that you need not;
# - work out the least time that a memory-bound kernel can take.
#
# **Time:** about 60 minutes, and 20 more for the optional "Going further". **Needs:** [05 ·
# Coalescing](05_coalescing.ipynb), and the shuffles of [08 · Reductions](08_reductions.ipynb).

# %%
import math
import re

import numpy as np

import labkit as lk
from labkit import Matrix, Vector, cuda, datasets, float32, is_aligned, load2, load4, views
from labkit.gpu.compiler import compile_ptx, has_compiler
from labkit.language.names import ALL_LANES
from labkit.views.lessons import lesson_09 as drawings

# %% [markdown]
# ## One thread for each
#
# Two arrays $a$ and $b$ hold $N$ vectors of length $M$, one to a row, and we want
#
# $$\text{out}_i = \sum_{k=0}^{M-1} a_{ik}\, b_{ik}.$$
#
# Search engines compare texts in this way, with a short vector to describe each text. In NumPy or
# CuPy it is `(a * b).sum(axis=1)`, which writes all the products to memory and then reads them
# back. A single kernel need not store the products. The vectors are short and many, so we start by
# giving each thread one whole dot product.
#
# ### Exercise: one thread for each dot product
#
# Write the kernel, for any $N$ and $M$, with the sum in float32. It is launched with at least $N$
# threads, in blocks of 256.

# %%
### EXERCISE row_dots.scalar scalar_dots

# %%
lk.check(scalar_dots)

# %% [markdown] tags=["solution"]
# **Solution.** The total lives in a register and is stored once. Starting it at `float32(0)` keeps
# the sum out of float64.

# %% [markdown]
# ### Predict: the sectors
#
# Recall that a **request** is one load by a whole warp, and that it is served in **sectors** of 32
# bytes. With $M = 16$, how many sectors does one request for `a[row, k]` touch?

# %%
### BEGIN SOLUTION
dot_sectors = 32
### END SOLUTION
lk.check("dot_sectors", dot_sectors)

# %% [markdown]
# The drawing shows the 32 vectors that one warp reads. Step through the requests, and watch the
# same sectors being touched again and again. Then try a larger width, at which each thread loads
# two or four elements at once.

# %%
drawings.explore_loads()

# %% [markdown]
# A sector holds eight elements, and a thread loads them one at a time, so each sector is touched
# by eight requests. Usually only the first has to fetch it from the card's main memory. The other
# seven find it in the **L1 cache**. A card is made of dozens of processors, called **streaming
# multiprocessors** or **SMs**, and each has a small L1 cache of its own. But that cache can look
# up only a few separate places in a clock cycle. A request that is scattered over many sectors
# takes it many cycles, and that is what limits this kernel.
#
# ## Asking for more at once
#
# A load of one element is a **scalar** load. The hardware also has loads of 8 and 16 bytes, called
# **vector loads** or **wide loads**. The number of elements that one brings is its **width**. In
# CUDA C you get them by using the types `float2` and `float4`. Numba has no such types, so labkit
# supplies the functions `load2` and `load4`. `load2(a, (row, k))` returns the tuple
# `(a[row, k], a[row, k + 1])` from one instruction, and `load4` returns four elements in the same
# way.


# %%
@cuda.jit
def hasty_dots(a: Matrix, b: Matrix, out: Vector) -> None:
    """out[row] = a[row] · b[row], two elements at a time. Right only for some shapes."""
    row = cuda.grid(1)
    if row < out.size:
        total = float32(0)
        for k in range(0, a.shape[1], 2):
            a0, a1 = load2(a, (row, k))
            b0, b1 = load2(b, (row, k))
            total += a0 * b0 + a1 * b1
        out[row] = total


# %% [markdown]
# To see that this really is one instruction, we can read the compiler's output, which needs no
# GPU. In **PTX**, NVIDIA's assembly language, `ld.global.f32` loads one float32 from global memory
# into a register, and `.v2` or `.v4` in the name means a load of two or four. The next cell prints
# one load from each of three kernels: the scalar one, `hasty_dots`, and the 16-byte one that you
# are about to write. You need only read its output.

# %%
from labkit.linalg.row_dots_ladder import RUNGS

kernels = {name: rung.kernels[0] for name, rung in RUNGS.items()}
a, b = np.random.default_rng(9).standard_normal((2, 1024, 16), np.float32)
out = np.empty(1024, np.float32)

if has_compiler():
    for width, kernel in {1: kernels["scalar"], 2: hasty_dots, 4: kernels["load4"]}.items():
        loads = re.findall(r"ld\.global.*", compile_ptx(kernel, (a, b, out)))
        widest = max(loads, key=lambda line: line.count(","))
        print(f"{4 * width:>2} bytes:", *widest.split())
        assert widest.count(",") == width
else:
    print("Showing PTX needs numba-cuda, which macOS and Windows on ARM lack.")

# %% [markdown]
# The address is in square brackets, and the names before it are the registers that receive the
# values. A wide load fills two or four registers from one address.
#
# ## Alignment and tails
#
# Why does the compiler not do this for us? Because a wide load has a condition attached. Its
# address, which is its position in memory counted in bytes, must be **aligned**: a multiple of 8
# for an 8-byte load, and of 16 for a 16-byte one. A misaligned load is not merely slow. It stops
# the kernel with an error, and every later GPU call fails too, until you restart your program. A
# new array starts at an aligned address. But each row starts where the one before it ends, so
# later rows need not be aligned.
#
# ### Predict: the aligned rows
#
# A new float32 array has 8 rows of length 6. How many of them start on a multiple of 16 bytes?

# %%
### BEGIN SOLUTION
aligned_rows = 4
### END SOLUTION
lk.check("aligned_rows", aligned_rows)

# %%
widths = views.Menu({"8 bytes": 2, "16 bytes": 4}, 4)
views.explore(drawings.alignment, length=range(1, 18), width=widths)

# %% [markdown]
# The drawing shows a second problem. When the length is not a multiple of the width, a few
# elements are left at the end of a row. They are its **tail**, and a wide load there would run
# past the end. At length 7 `hasty_dots` has both problems, so we run it only in the tracer, where
# they do no harm.

# %%
odd = np.ones((8, 7), np.float32)
report = lk.trace(hasty_dots)[1, 32](odd, odd, np.empty(8, np.float32))
print(*(fault for fault in report.faults if fault.array == "a"), sep="\n\n")

# %% tags=["solution"]
assert {fault.kind for fault in report.faults} == {"misaligned", "out-of-bounds"}

# %% [markdown]
# ### Exercise: load sixteen bytes, safely
#
# Write the kernel with `load4`, for the same launch as `scalar_dots`, and for any length.
# `is_aligned(a, (row, 0), 4)` is true if the address of `a[row, 0]` allows a load of four
# elements.
#
# - If this row is aligned in both `a` and `b`, use `load4` for every whole group of four elements,
#   and scalar loads for the tail.
# - Otherwise, use scalar loads for the whole row.
#
# The check also passes slices that start an element or two into an array, and calls that number
# the *offset*. So one of `a` and `b` may be aligned when the other is not.

# %%
### EXERCISE row_dots.load4 load4_dots

# %%
wide = lk.check(load4_dots)
wide

# %% [markdown] tags=["solution"]
# **Solution.** One number, `tail`, handles both problems. It is the index at which the scalar loop
# takes over. For an aligned pair of rows it is `length - length % 4`, the length rounded down to a
# multiple of 4. For any other pair it is 0. If a row's start is aligned, so is every fourth
# element after it, and one test serves the whole row. Testing the length alone would not do, since
# a slice can start anywhere.

# %% [markdown]
# The tracer can count the loads of labkit's copies of these kernels. Each doubling of the width
# halves both the requests and the sectors touched.


# %%
def count_loads(name, threads, a, b):
    report = lk.trace(kernels[name])[threads // 256, 256](a, b, out)
    requests, sectors = report.totals.global_load_requests, report.totals.global_load_sectors
    print(f"{name:<8}{requests:>6,} requests{sectors:>8,} sectors")
    return sectors


sectors = [count_loads(name, len(a), a, b) for name in ("scalar", "load2", "load4")]
least = (a.nbytes + b.nbytes) // 32
print(f"The data fills {least:,} sectors.")
assert sectors == [8 * least, 4 * least, 2 * least]

# %% [markdown]
# ## How much faster is it?
#
# ### Predict: the gain
#
# We time 262,144 vectors on an H100. How fast are 16-byte loads beside scalar ones:
# `"about four times"`, `"about twice"` or `"no faster"`?
#
# In the plot after the check, the pale bars marked "folklore" show the gains that the opening
# question promised. Once your `load4_dots` passes, a hatched bar shows its predicted speed.

# %%
### BEGIN SOLUTION
wide_load_gain = "about twice"
### END SOLUTION
lk.check("wide_load_gain", wide_load_gain)

# %%
drawings.explore_gains(yours=wide)

# %% [markdown] tags=["spoiler"]
# On the H100, going from 4 to 8 bytes gains a lot, and going from 8 to 16 bytes gains far less.
# Wide loads mean fewer look-ups in the L1 cache, but every byte must still come from the card's
# main memory once.

# %% [markdown]
# This problem does only two flops for each eight bytes that it reads, so it is memory-bound
# ([lesson 02](02_honest_timing.ipynb)). Each of the $N$ dot products reads $M$ elements of `a` and
# $M$ of `b`, and writes one result: $2M + 1$ numbers of 4 bytes each. Unless the data is already
# in a cache, no kernel can take less time than memory needs to move those bytes. We call this
# lower bound the **floor**:
#
# $$t_{\min} = \frac{4N(2M + 1)\ \text{bytes}}{\text{bandwidth}}.$$
#
# ### Exercise: work out the floor
#
# The H100's memory delivers about $3 \times 10^{12}$ bytes a second. What is $t_{\min}$ for our
# 262,144 dot products of length 16, in microseconds?

# %%
### BEGIN SOLUTION
floor_microseconds = 4 * 262_144 * (2 * 16 + 1) / 3e12 * 1e6
### END SOLUTION
lk.check("floor_microseconds", floor_microseconds)

# %% [markdown] tags=["solution"]
# **Solution.** Each dot product reads 32 numbers and writes one, which is 132 bytes. That makes
# 34.6 MB in all, and about 11.5 µs.

# %% [markdown]
# Compare your answer with the H100's times above. No change to the kernel can gain more than the
# scalar kernel's time divided by the floor. That ratio depends on the card, and there is no reason
# for it to equal the width of the load.
#
# ## A few lanes for each vector
#
# A 16-byte load uses half of a 32-byte sector, and the next thread's load is a whole vector away.
# So every sector is still touched twice. To use sectors whole, neighbouring threads must read
# neighbouring bytes, which means that they must share a vector.
#
# A whole warp for each vector would be too many: with 16 elements, most lanes would have nothing
# to load. So we give each vector a **group** of four lanes. Each lane loads four elements, and the
# group covers all 16. A warp has eight such groups, which read eight consecutive vectors in one
# request.

# %%
drawings.explore_loads(width=4, lanes=4)

# %% [markdown]
# Every sector is now touched once. Try the other widths: how many lanes does each need, to use its
# sectors whole?
#
# ### Exercise: share each vector among four lanes
#
# The launch now has `LANES` = 4 threads for each row, in blocks of 256. Threads 0 to 3 take row 0,
# threads 4 to 7 take row 1, and so on. So dividing a thread's index by 4 gives its `row`, and the
# remainder, `lane`, is its place in the group. Any length and alignment must still work. Start
# from your `load4_dots`:
#
# 1. Share out the wide loads. Lane 0 loads elements 0 to 3, lane 1 loads 4 to 7, and so on. In a
#    longer row, each lane then moves on by 16 elements.
# 2. Share out the scalar loads too, so that each element is added by just one lane.
# 3. Add up the group's four totals with `cuda.shfl_down_sync(ALL_LANES, total, distance)`, as in
#    lesson 08. Every lane of the *warp* must make these calls, even one whose row does not exist.
# 4. Store the result from lane 0 of the group.

# %%
### EXERCISE row_dots.lanes LANES lane_dots

# %%
lk.check(lane_dots)

# %% [markdown] tags=["solution"]
# **Solution.** In the wide loop a lane starts at element `4 * lane`, after the four elements of
# each earlier lane, and steps by the `4 * LANES` elements that the group loads together. In the
# scalar loop it starts at `tail + lane` and steps by `LANES`. The shuffles by 2 and 1 are the last
# two steps of a warp sum, done for eight groups at once. Some lanes pick up values from the next
# group, but none of those reach a group's first lane. One warp can hold both real rows and rows
# past the end, so the shuffles stand outside the guard.

# %% [markdown]
# ## Or store the vectors as columns
#
# All of that was needed only because each vector is stored as a row. Suppose that we store each
# vector as a *column*, in an $M \times N$ array. Element $k$ of one vector then lies next to
# element $k$ of the next, which is just what the threads of a warp ask for together. The layout
# with a row for each vector is known as an **array of structures**, and this one as a **structure
# of arrays**.
#
# ### Exercise: turn the data round
#
# `a` and `b` now have shape `(M, N)`. Write the dot product of each pair of columns, with one
# thread for each, in blocks of 256, and plain scalar loads.

# %%
### EXERCISE row_dots.columns column_dots

# %%
lk.check(column_dots)

# %% [markdown] tags=["solution"]
# **Solution.** It is the first kernel with its indices exchanged. No alignment test, tail or
# shuffle is needed, and it coalesces for vectors of any length.

# %% [markdown]
# Count again, with labkit's copies of these two kernels.

# %%
assert count_loads("lanes", 4 * len(a), a, b) == least
assert count_loads("columns", len(a), a.T.copy(), b.T.copy()) == least

# %% [markdown]
# Both touch the fewest sectors possible. If the layout is yours to choose, columns are the
# simplest answer. If it is not, do not transpose for the sake of one pass: the transpose moves
# more bytes than the dot products do. Here is every method, as the number of vectors grows. Our
# 262,144 vectors are at $2^{18}$.

# %%
methods = ["multiply_sum", "scalar", "load2", "load4", "lanes", "columns"]
views.sizes("row_dots", only=methods, show="bytes/s")

# %% [markdown]
# With few vectors, most of the time goes on starting the kernel and waiting for its first loads,
# so every rate is low. With many, the kernel with four lanes and the one with columns level off at
# nearly the same rate. When two different kernels do that, they have probably met a limit of the
# hardware.
#
# The three kernels with a thread for each row are less steady. They touch each sector more than
# once, so they rely on the L1 cache. Their lines can jump about, and at the largest size wide
# loads may even lose to scalar ones. "Going further" looks into this for the scalar kernel.
#
# The roofline shows that the limit is the memory's bandwidth. Its sloping line was measured with a
# copy, which writes as much as it reads. A kernel that mostly reads can be very slightly faster
# than that.

# %%
views.roofline(suite="row_dots", only=["lanes"], at="2²⁴×16")

# %% [markdown]
# ## To keep
#
# A wide load moves the same bytes in fewer requests, but it needs an aligned address, and scalar
# loads for the tail. To make neighbouring threads read neighbouring bytes, share each vector among
# a few lanes, or store the vectors as columns. No method can be faster than memory can move the
# bytes, so work out that time first, and stop tuning when you reach it.
#
# ## Going further
#
# The rest of this lesson is optional, and takes about 20 minutes.
#
# ### Why the scalar kernel's time varies
#
# The scalar kernel can run near the floor in one run and five times slower in the next, so a
# smaller size can even take longer than a larger one. It reads each sector eight times, and is
# fast only if the sector stays in the L1 cache from the first read to the last.
#
# An SM of an H100 runs 2,048 threads at once, and each is part way through a row of `a` and a row
# of `b`, of 64 bytes each. That makes 2,048 × 2 × 64 bytes = 256 KB, which is just the size of the
# cache. When the rows do not quite fit, threads push each other's sectors out of the cache, and
# must fetch them again. Two experiments confirmed this. With half as many threads on each SM the
# kernel was fast in every run, and with a quarter of the cache taken away it was slow in every
# run. A kernel that uses each sector whole does not depend on the cache in this way.
#
# ### Other lengths
#
# Four lanes suit a length of 16. In the next plot the total amount of data stays the same, so
# longer vectors mean fewer of them.
#
# - On the shortest vectors the scalar kernel is hard to beat. Its threads read addresses that are
#   close together anyway, whereas a group of four lanes would have work for only one.
# - As the rows get longer, its threads read further apart. At lengths from tens to hundreds it is
#   very slow.
# - On the longest vectors even the kernel with columns is slow. It has one thread for each vector,
#   and there are too few vectors to keep the card busy.
#
# No fixed choice wins everywhere, so labkit's `lk.row_dots` chooses the number of lanes from the
# length.

# %%
methods = ["scalar", "load4", "lanes", "columns", "labkit"]
views.sizes("row_dots", only=methods, at="32,768×4096", show="bytes/s")

# %% [markdown]
# ### Which digit is this?
#
# The **cosine similarity** of two vectors is the cosine of the angle between them:
#
# $$\cos\theta = \frac{a \cdot q}{\sqrt{(a \cdot a)(q \cdot q)}}.$$
#
# The divisor is the product of the two vectors' **norms**, such as $\sqrt{a \cdot a}$, which
# measure their sizes. So the cosine is 1 when they point the same way, however large they are.
# Treat an image of 8 × 8 pixels as a vector of 64 elements, and it measures likeness of shape,
# however heavy the ink.
#
# ### Exercise: three dot products for the price of one
#
# The kernel is memory-bound, so extra arithmetic costs almost nothing, and one pass over the data
# should give all three dot products. Set `out[row]` to the cosine between $a$ = `a[row]` and $q$ =
# `query`. Load each of their elements only once, with `load4`. For an array of one dimension the
# index is a plain number, as in `load4(query, k)`. There is a thread for each row, in blocks
# of 256. This time you may assume that everything is aligned, that the length is a multiple of 4,
# and that no vector is zero. `math.sqrt` works in a kernel.

# %%
### EXERCISE row_dots.cosines cosines


lk.check(cosines)

# %% [markdown] tags=["solution"]
# **Solution.** Once eight numbers are in registers, they feed all three sums at no further cost in
# loads. Every thread reads the same piece of `query` at the same time, so that request touches a
# single sector.

# %% [markdown]
# To search the same collection many times, divide each vector by its norm beforehand, and a cosine
# is then a plain dot product. Our collection is 1,797 handwritten digits, from E. Alpaydin and C.
# Kaynak by way of the UCI repository and scikit-learn. `np.broadcast_to` repeats the query without
# copying it.

# %%
pixels, labels, _ = datasets.digits()
images = pixels.astype(np.float32)
unit = images / np.sqrt(lk.row_dots(images, images))[:, None]


def search(figure, query=13):
    similarity = lk.row_dots(unit, np.broadcast_to(unit[query], unit.shape))
    return drawings.neighbours(figure, images, labels, similarity, query)


views.explore(search, query=range(len(images)))

# %% [markdown]
# How often does the most similar image show the same digit? For that we need every image against
# every other, which is a different kind of problem. Each vector is now used 1,797 times, so it
# pays to load it once into a tile and reuse it. The table of all those dot products is the
# $AA^\mathsf{T}$ of [lesson 07](07_gram.ipynb), and a job for a matrix product.

# %%
similarity = unit @ unit.T
np.fill_diagonal(similarity, -1)  # an image may not vote for itself
accuracy = np.mean(labels[similarity.argmax(axis=1)] == labels)

print(f"The nearest neighbour has the right label for {accuracy:.1%} of the images.")
assert accuracy > 0.98

# %% tags=["learner"]
import labkit as lk

lk.progress("09")

# %% [markdown]
# **Next:** we have dot products, reductions and a way to tell when to stop. Can we put them
# together, and compute the single number $x^\mathsf{H}Ax$ as fast as the card allows?
# [10 · xᴴAx](10_quadratic_form.ipynb)
