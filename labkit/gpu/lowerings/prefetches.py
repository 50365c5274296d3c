"""The PTX of the prefetch."""

from typing import Any

from llvmlite import ir

from labkit.gpu.lowerings.emit import Lowering, element_pointer, intrinsic, is_index, types


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Lowering:
    if not is_index(array, index):
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(64)
        address = builder.ptrtoint(element_pointer(context, builder, signature, args), wide)
        kind = ir.FunctionType(ir.VoidType(), [wide])
        builder.asm(kind, "prefetch.global.L2 [$0];", "l", [address], side_effect=True)
        return context.get_dummy_value()

    return types.none(array, index), lower
