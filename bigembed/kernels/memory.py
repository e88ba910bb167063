"""Instructions on memory that numba lacks."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointee: Any) -> Any:
    """A pointer to item `index` of a contiguous array, counted as if it were flat."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def check_range(context: Any, builder: Any, array_type: Any, array: Any, index: Any, items: int) -> None:
    """Under NUMBA_BOUNDSCHECK, raw loads and stores are checked like numba's own."""
    if context.enable_boundscheck:
        size = context.make_array(array_type)(context, builder, array).nitems
        for offset in (0, items - 1):
            cgutils.do_boundscheck(context, builder, builder.add(index, index.type(offset)), size)


def _prefetching(array: Any, writing: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, array, args[0], args[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT32(int(writing)), _INT32(3), _INT32(1)])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of flat item `index`. Any index is safe."""
    return _prefetching(array, writing=False)


@intrinsic
def claim(typing: Any, array: Any, index: Any) -> Any:
    """Prefetch a line that will be written, which also takes it from other cores' caches ahead of time."""
    return _prefetching(array, writing=True)


@intrinsic
def load_word(typing: Any, data: Any, at: Any) -> Any:
    """The eight bytes of `data` from `at` on, as a little-endian uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        check_range(context, builder, data, args[0], args[1], 8)
        return builder.load(address(context, builder, data, args[0], args[1], _INT64), align=1)

    return types.uint64(data, types.intp), generate


@intrinsic
def store_word(typing: Any, data: Any, at: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        check_range(context, builder, data, args[0], args[1], 8)
        builder.store(args[2], address(context, builder, data, args[0], args[1], _INT64), align=1)
        return context.get_dummy_value()

    return types.void(data, types.intp, types.uint64), generate
