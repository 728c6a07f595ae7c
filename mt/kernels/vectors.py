"""Vectors of float32 for numba. LLVM turns them into whatever registers the processor has."""

import operator
import zlib
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mt.kernels.processor import dot_product_instruction

LANES = 16
FLOAT, INT, BYTE = ir.FloatType(), ir.IntType(32), ir.IntType(8)
NOTHING = np.empty((0, 0), np.float32)  # for a matrix that a kernel can do without
ROUNDER = 1.5 * 2**23  # adding it rounds a small float32, and leaves the integer in the lowest bits
SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(signature: str, variant: object = "") -> Callable[[Callable], Any]:
    """Compile for these types, once on each machine. Rows of a matrix must be contiguous."""

    def compiled(function: Callable) -> Any:
        # The cache goes by name, and would see neither a closure's values nor a change in another file.
        function.__qualname__ += f"{variant}_{dot_product_instruction()}_{SOURCES:x}"
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        try:
            return numba.njit(signature, cache=True, **options)(function)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            return numba.njit(signature, **options)(function)

    return compiled


@kernel("f4[:, ::1](i8, i8)")
def aligned(rows: int, columns: int) -> np.ndarray:
    """An empty matrix that starts on a cache line."""
    memory = np.empty(rows * columns + LANES, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + rows * columns].reshape(rows, columns)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector({lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(FLOAT, kind.lanes))


def call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, lanes)(None))


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    indices = ir.VectorType(INT, lanes)(list(range(lanes)))
    return builder.icmp_signed("<", indices, repeat(builder, builder.trunc(count, INT), lanes))


def _bits(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(INT, vector.type.count))


def _constant(like: Any, value: float) -> Any:
    return like.type([value] * like.type.count)


def _place(context: Any, builder: Any, signature: Any, arguments: Any, element: Any) -> tuple[Any, Any]:
    """Where the (array, row, column) that the arguments start with lies, and how many columns are left from there."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = (context.cast(builder, arguments[n], signature.args[n], types.intp) for n in (1, 2))
    start = builder.gep(
        builder.bitcast(array.data, BYTE.as_pointer()), [builder.mul(row, builder.extract_value(array.strides, 0))]
    )
    pointer = builder.gep(builder.bitcast(start, array.data.type), [column])
    return builder.bitcast(pointer, element.as_pointer()), builder.sub(builder.extract_value(array.shape, 1), column)


@intrinsic(prefer_literal=True)
def take(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """array[row, column : column + lanes], which must all be there."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, _ = _place(context, builder, signature, arguments, ir.VectorType(FLOAT, lanes.literal_value))
        return builder.load(pointer, align=4)

    return Vector(lanes.literal_value)(array, row, column, lanes), generate


@intrinsic
def put(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """The reverse of `take`. An array of bytes gets the lowest byte of each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = arguments[3]
        if array.dtype.bitwidth == 8:
            value = builder.trunc(_bits(builder, value), ir.VectorType(BYTE, vector.lanes))
        builder.store(value, _place(context, builder, signature, arguments, value.type)[0], align=1)

    return types.void(array, row, column, vector), generate


def loader(lanes: int) -> Any:
    kind = ir.VectorType(FLOAT, lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, count = _place(context, builder, signature, arguments, kind)
        result = cgutils.alloca_once(builder, kind)
        with builder.if_else(builder.icmp_signed(">=", count, count.type(lanes)), likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(pointer, align=4), result)
            with part:
                mask, rest = _first_lanes(builder, count, lanes), repeat(builder, arguments[3], lanes)
                builder.store(
                    call(builder, f"llvm.masked.load.v{lanes}f32.p0", kind, pointer, INT(4), mask, rest), result
                )
        return builder.load(result)

    return intrinsic(lambda _, array, row, column, fill: (Vector(lanes)(array, row, column, types.float32), generate))


load = loader(LANES)  # load(array, row, column, fill) is array[row, column : column + LANES], with `fill` past the end


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """The reverse of `load`: nothing is written past the row's end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value, lanes = arguments[3], vector.lanes
        pointer, count = _place(context, builder, signature, arguments, value.type)
        with builder.if_else(builder.icmp_signed(">=", count, count.type(lanes)), likely=True) as (whole, part):
            with whole:
                builder.store(value, pointer, align=4)
            with part:
                mask = _first_lanes(builder, count, lanes)
                call(builder, f"llvm.masked.store.v{lanes}f32.p0", ir.VoidType(), value, pointer, INT(4), mask)

    return types.void(array, row, column, vector), generate


@intrinsic(prefer_literal=True)
def full(_: Any, lanes: Any, value: Any) -> Any:
    count = lanes.literal_value
    return Vector(count)(lanes, types.float32), lambda _, builder, __, given: repeat(builder, given[1], count)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code for an operation on vectors, in which a number stands for a vector full of it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = signature.args[0].lanes
        vectors = (
            value
            if isinstance(kind, Vector)
            else repeat(builder, context.cast(builder, value, kind, types.float32), lanes)
            for value, kind in zip(arguments, signature.args, strict=True)
        )
        return emit(builder, *vectors)

    return generate


def _define_operator(function: Callable, instruction: str) -> None:
    type_callable(function)(lambda _: lambda first, second: first if isinstance(first, Vector) else None)
    generate = _lanewise(lambda builder, *pair: getattr(builder, instruction)(*pair, flags=["contract"]))
    for second in (Vector, types.Number):
        lower_builtin(function, Vector, second)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), second, first)


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    return first(first, second), _lanewise(_larger)


@intrinsic
def larger_size(_: Any, size: Any, vector: Any) -> Any:
    """max(size, abs(vector)). It compares the bits, so a NaN wins and is not hidden."""

    def emit(builder: Any, first: Any, second: Any) -> Any:
        bits = _bits(builder, second)
        sizes = _bits(builder, first), builder.and_(bits, _constant(bits, 2**31 - 1))
        return builder.bitcast(call(builder, f"llvm.umax.v{size.lanes}i32", bits.type, *sizes), first.type)

    return size(size, vector), _lanewise(emit)


@intrinsic
def where_positive(_: Any, test: Any, vector: Any) -> Any:
    """The vector, with 0 wherever `test` is not above 0."""

    def emit(builder: Any, test: Any, vector: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", test, test.type(None)), vector, vector.type(None))

    return test(test, vector), _lanewise(emit)


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """For lanes of at most 0, to six digits. Below -60 it gives exp(-60), which keeps clear of slow subnormals."""

    def emit(builder: Any, x: Any) -> Any:
        x = builder.fmul(_larger(builder, x, _constant(x, -60.0)), _constant(x, 1.4426950408889634))
        rounded = builder.fadd(x, _constant(x, ROUNDER + 127))  # with the bias of a float's exponent
        fraction = builder.fsub(x, builder.fsub(rounded, _constant(x, ROUNDER + 127)))
        power = _constant(x, 1.3400432e-3)  # a polynomial for 2 ** fraction
        for coefficient in (9.6760368e-3, 5.5503272e-2, 0.24022107, 0.69314718, 1.0):
            power = call(
                builder, f"llvm.fmuladd.v{vector.lanes}f32", x.type, power, fraction, _constant(x, coefficient)
            )
        bits = _bits(builder, rounded)
        return builder.fmul(power, builder.bitcast(builder.shl(bits, _constant(bits, 23)), x.type))

    return vector(vector), _lanewise(emit)


@intrinsic
def rough_exp(_: Any, vector: Any) -> Any:
    """Within 4%, and right on average, for lanes from -60 to 80: a float's bits are nearly its logarithm."""

    def emit(builder: Any, x: Any) -> Any:
        x = builder.fmul(_larger(builder, x, _constant(x, -60.0)), _constant(x, 2**23 * 1.442695), flags=["contract"])
        bits = builder.fadd(x, _constant(x, 2**23 * (127 - 0.0575)), flags=["contract"])
        return builder.bitcast(builder.fptosi(bits, ir.VectorType(INT, vector.lanes)), x.type)

    return vector(vector), _lanewise(emit)


@intrinsic
def interleave(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """The lowest bytes of four vectors, side by side in each lane."""

    def emit(builder: Any, *vectors: Any) -> Any:
        words = ir.VectorType(INT, first.lanes)(None)
        for place, vector in enumerate(vectors):
            byte = builder.and_(_bits(builder, vector), _constant(words, 255))
            words = builder.or_(words, builder.shl(byte, _constant(words, 8 * place)))
        return builder.bitcast(words, vectors[0].type)

    return first(first, second, third, fourth), _lanewise(emit)


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT, len(lanes))(lanes))


@intrinsic(prefer_literal=True)
def fold(_: Any, vector: Any, size: Any) -> Any:
    """The sum of each run of `size` lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, run = arguments[0], size.literal_value
        while run > 1:
            part = LANES if run > LANES and run % LANES == 0 else run // 2 if run % 2 == 0 else 1
            firsts = [start + lane for start in range(0, sums.type.count, run) for lane in range(part)]
            parts = [_pick(builder, sums, [lane + shift for lane in firsts]) for shift in range(0, run, part)]
            sums, run = reduce(partial(builder.fadd, flags=["contract"]), parts), part
        return sums

    return Vector(vector.lanes // size.literal_value)(vector, size), generate


@intrinsic(prefer_literal=True)
def spread(_: Any, vector: Any, size: Any) -> Any:
    """Each lane `size` times."""
    lanes = [lane for lane in range(vector.lanes) for _ in range(size.literal_value)]
    return Vector(len(lanes))(vector, size), lambda _, builder, __, arguments: _pick(builder, arguments[0], lanes)


@intrinsic(prefer_literal=True)
def repeated(_: Any, vector: Any, times: Any) -> Any:
    """The whole vector so many times."""
    lanes = list(range(vector.lanes)) * times.literal_value
    return Vector(len(lanes))(vector, times), lambda _, builder, __, arguments: _pick(builder, arguments[0], lanes)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{vector.lanes}f32"
    return types.float32(vector), _lanewise(lambda b, x: call(b, name, FLOAT, FLOAT(-0.0), x, fastmath=["reassoc"]))


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.fmax.v{vector.lanes}f32"
    return types.float32(vector), _lanewise(lambda b, x: call(b, name, FLOAT, x, fastmath=["nnan"]))


@intrinsic
def lanes_above(_: Any, vector: Any, level: Any) -> Any:
    """A bit for each lane that is above the level."""

    def emit(builder: Any, x: Any, level: Any) -> Any:
        above = builder.bitcast(builder.fcmp_ordered(">", x, level), ir.IntType(vector.lanes))
        return builder.zext(above, ir.IntType(64))

    return types.int64(vector, level), _lanewise(emit)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, given: builder.cttz(given[0], cgutils.true_bit)
