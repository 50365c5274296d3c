"""Fetch from DRAM ahead of a load, without holding a register for the value."""

from labkit.language.names import Array, Index
from labkit.language.symbols import symbol


@symbol
def prefetch(array: Array, index: Index) -> None:
    """Start to bring that element of a global array, and its neighbours, into the L2 cache."""
