"""The PTX of the tensor-core product in float64."""

from typing import Any

from llvmlite import ir

from labkit.gpu.lowerings.emit import Lowering, cgutils, intrinsic, ptx, types

_BITS = ir.IntType(64)


@intrinsic
def double_mma(typing: Any, a: Any, b: Any, c: Any) -> Lowering:
    pair, sums = (types.UniTuple(types.float64, n) for n in (2, 4))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        text = (
            "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
            "{$0, $1, $2, $3}, {$4, $5}, {$6}, {$7, $8, $9, $10};"
        )
        rows, totals = (cgutils.unpack_tuple(builder, args[at]) for at in (0, 2))
        inputs = [builder.bitcast(value, _BITS) for value in (*rows, args[1], *totals)]
        outputs = ptx(builder, text, inputs, [_BITS] * 4)
        doubles = [builder.bitcast(bits, ir.DoubleType()) for bits in outputs]
        return context.make_tuple(builder, sums, doubles)

    return sums(pair, types.float64, sums), lower
