"""Sixteen floats as one value. LLVM makes it one AVX-512 register, two of AVX2 or four of NEON.

Rows are padded to a multiple of `LANES`. They are float32, or half precision seen as uint16, since numba has
no float16; `load` and `store` convert.
"""

import operator
import platform
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bigembed.kernels.compile import inlined
from bigembed.kernels.memory import address, check_range, prefetch

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_HALVES = ir.VectorType(ir.HalfType(), LANES)
_FUSE = ("contract",)


def converts_halves() -> bool:
    """Whether the processor that kernels are compiled for has instructions for half precision."""
    if platform.machine().lower() in ("arm64", "aarch64"):
        return True
    features = config.CPU_FEATURES
    return "+f16c" in (binding.get_host_cpu_features().flatten() if features is None else features)


def raw(rows: np.ndarray) -> np.ndarray:
    """Rows as kernels take them."""
    return rows.view(np.uint16) if rows.dtype == np.float16 else rows


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda context: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(operation, _lanes, _lanes)(
        lambda context, builder, signature, args: getattr(builder, instruction)(*args, flags=_FUSE)
    )


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_FLOATS(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), generate


@intrinsic
def load(typing: Any, rows: Any, at: Any) -> Any:
    """Sixteen numbers from flat position `at`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        check_range(context, builder, rows, args[0], args[1], LANES)
        if rows.dtype == types.uint16:
            return builder.fpext(
                builder.load(address(context, builder, rows, args[0], args[1], _HALVES), align=2), _FLOATS
            )
        return builder.load(address(context, builder, rows, args[0], args[1], _FLOATS), align=4)

    return _lanes(rows, types.intp), generate


@intrinsic
def store(typing: Any, rows: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        check_range(context, builder, rows, args[0], args[1], LANES)
        stored = builder.fptrunc(args[2], _HALVES) if rows.dtype == types.uint16 else args[2]
        builder.store(stored, address(context, builder, rows, args[0], args[1], stored.type), align=2)
        return context.get_dummy_value()

    return types.void(rows, types.intp, _lanes), generate


@intrinsic
def total(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(function, [ir.FloatType()(-0.0), args[0]], fastmath=("reassoc",))

    return types.float32(_lanes), generate


@intrinsic
def fold(typing: Any, first: Any, second: Any) -> Any:
    """The sums of neighbouring lanes of `first`, then those of `second`.

    Four levels of it turn sixteen values into one that holds their sixteen totals.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picks = (ir.VectorType(ir.IntType(32), LANES)(list(range(odd, 2 * LANES, 2))) for odd in (0, 1))
        return builder.fadd(*(builder.shuffle_vector(*args, pick) for pick in picks))

    return _lanes(_lanes, _lanes), generate


@intrinsic
def lane(typing: Any, value: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float32(_lanes, types.intp), generate


@intrinsic
def clamp(typing: Any, value: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        raised = builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[0], args[1])
        return builder.select(builder.fcmp_ordered("<", raised, args[2]), raised, args[2])

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def line_items(typing: Any, rows: Any) -> Any:
    """How many of an array's items fill a cache line: a constant, unlike `itemsize`."""
    items = 512 // rows.dtype.bitwidth
    return types.intp(rows), lambda context, builder, signature, args: context.get_constant(types.intp, items)


@inlined
def prefetch_row(rows: np.ndarray, at: int, width: int) -> None:
    last = at + width - 1
    while at < last:
        prefetch(rows, at)
        at += line_items(rows)
    prefetch(rows, last)  # a row may start in mid-line
