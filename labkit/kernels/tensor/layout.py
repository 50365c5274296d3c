"""How the packed operands lie in memory, and how the work on C is cut into jobs.

An operand is A, or B transposed, so that k always runs along its rows. It is cut into panels of
TILE rows, and a panel into chunks of 8 steps of k. A chunk holds every row's high halves, 16
bytes a row, and then the low halves. That is the order in which tensor cores read shared memory,
so a stage of the main loop is one straight copy. One array holds A's panels and then B's; for AᵀA
they are the same panels.

k may be cut into slices, whose products are added at the end. Each slice has scales of its own,
and so is a product in its own right. A job is one TILE × TILE tile of one slice.
"""

from labkit.language.names import Array, Matrix, Vector, cuda, int64, uint32

TILE = 128  # a block's tile of C is TILE × TILE
THREADS = 256
# That a thread holds. With `total.size` in its place, some loops over them are not unrolled.
SUMS = TILE * TILE // THREADS
CHUNK = 8  # steps of k
DEPTH = 32  # steps of k per stage
HIGH, LOW = 0, 1
CHUNK_WORDS = 2 * TILE * 4
STAGE_WORDS = DEPTH // CHUNK * CHUNK_WORDS  # of one operand

LONGEST_SLICE = 256  # stages; a longer sum would be less exact than cuBLAS when that splits k

# Scales: the facts[slice, row of the panels] that `scales.py` describes, and B's first panel.
Scales = tuple[Array, int]
# Jobs: tiles[tile] = its row and column among C's tiles, in the order of work; the stages in a
# slice; and for each job, whether `repair` must look at it. A product's first launch lists the
# tiles and clears those flags.
Jobs = tuple[Matrix, int, Vector]
TAKEN, DONE, COUNTS = 0, 1, 2  # after those flags come two counts of jobs, for `repair`


@cuda.jit(device=True)
def word_at(chunk: int, half: int, row: int) -> int:
    """Where, in its panel, a row's four words of a chunk start."""
    return chunk * CHUNK_WORDS + (half * TILE + row) * 4


@cuda.jit(device=True)
def panels_of(
    words: Matrix, first: int, second: int, piece: int, stages: int
) -> tuple[Vector, Vector]:
    """Two panels' words in one slice. The last slice may be short, and any after it is empty."""
    start, stop = piece * stages * STAGE_WORDS, (piece + 1) * stages * STAGE_WORDS
    return words[first][start:stop], words[second][start:stop]


@cuda.jit(device=True)
def job_at(tiles: Matrix, job: int) -> tuple[int, int, int]:
    """A job's slice of k, and its tile's row and column."""
    piece, tile = divmod(uint32(job), uint32(tiles.shape[0]))
    return int64(piece), int64(tiles[tile, 0]), int64(tiles[tile, 1])
