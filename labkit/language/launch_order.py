"""Let a launch start up while the one before it is still running.

That hides most of the gap between short kernels. It needs compute capability 9.0; on older cards
launches follow one another as usual.
"""

from labkit.language.symbols import symbol


@symbol
def await_earlier_launches() -> None:
    """Wait until earlier launches have finished. Nothing before it may touch global memory."""
