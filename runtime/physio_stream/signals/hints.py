"""Hints to the compiler and the processor, which only kernels can give."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LINE_BYTES = 64


def _plus(typing_context: Any, total: Any, term: Any) -> Any:
    def add(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(*values, flags=("reassoc", "nsz"))

    return total(total, total), add


def _times_plus(typing_context: Any, factor: Any, value: Any, term: Any) -> Any:
    def fuse(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 3)
        return builder.call(
            builder.module.declare_intrinsic("llvm.fmuladd", kind.args[:1], kind), values
        )

    return types.float64(*[types.float64] * 3), fuse


def _prefetch(typing_context: Any, states: Any) -> Any:
    def fetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(states)(context, builder, values[0])
        start = builder.bitcast(array.data, ir.IntType(8).as_pointer())
        options = [ir.IntType(32)(each) for each in (0, 3, 1)]  # to read, soon, as data
        kind = ir.FunctionType(ir.VoidType(), [start.type, *(each.type for each in options)])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [start.type], kind)
        size = builder.mul(array.nitems, array.itemsize)
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(_LINE_BYTES)) as (
            at,
            _,
        ):
            builder.call(hint, [builder.gep(start, [at]), *options])
        return context.get_dummy_value()

    return types.none(states), fetch


# `total = plus(total, term)` adds in whichever order is quickest. Unlike numba's `fastmath`, it
# leaves all other arithmetic exactly as it is written.
plus: Any = intrinsic(_plus)
# `times_plus(a, b, c)` is `a * b + c`, in one instruction where the processor has one.
times_plus: Any = intrinsic(_times_plus)
# `prefetch(array)` starts to load a contiguous array. Among many wearers, one's state has left the
# cache by their next window, and a kernel would wait for each piece of it in turn.
prefetch: Any = intrinsic(_prefetch)
