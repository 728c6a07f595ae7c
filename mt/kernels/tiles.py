"""The innermost loop of an 8-bit product, for each processor's instruction: a tile of sums that stay in registers.

Both factors hold four steps of the inner dimension in each 32-bit word, and each step of the loop adds four products
to every lane. VNNI and Arm's dot product do that in one instruction.

AVX2 can only add two products into each 16-bit half of a lane. Widening after every step would halve its speed, so it
adds up eight steps in 16 bits. To make room, the left factor gets 7 bits, and the right one is scaled so that the
positive, and the negative, bytes that meet in one such sum add up to at most 258: 127 * 258 < 2 ** 15.
"""

from itertools import product
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mt.kernels.processor import dot_product_instruction
from mt.kernels.vectors import BYTE, FLOAT, INT, Vector, call, repeat


class Tiling(NamedTuple):
    lanes: int  # of 32 bits, in a register
    columns: int  # in a tile
    left_levels: int  # the left factor's largest size
    left_offset: int  # it is stored plus this, where the instruction needs it unsigned
    steps: int  # that are added up in 16 bits


INSTRUCTION = dot_product_instruction()
LANES, COLUMNS, LEFT_LEVELS, LEFT_OFFSET, STEPS = {
    "avx512vnni": Tiling(16, 64, 127, 128, 1),
    "avxvnni": Tiling(8, 16, 127, 128, 1),
    "avx2": Tiling(8, 16, 63, 64, 8),
    "dotprod": Tiling(4, 16, 127, 0, 1),
}[str(INSTRUCTION)]
ROWS = 4
LARGEST_SUM = 250  # of the 16 bytes in one of AVX2's sums, before rounding adds up to 8
WORDS = ir.VectorType(INT, LANES)

binding.initialize_native_asmparser()  # for the assembly, even where a cached kernel is only linked into a new one


def _add_products(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """One step. For AVX2 the total is in 16 bits."""
    if INSTRUCTION in ("avx512vnni", "avxvnni"):
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", WORDS, total, left, right)
    if INSTRUCTION == "dotprod":
        # As assembly, because LLVM refuses the instruction on a processor whose name it does not know.
        sdot = ".arch_extension dotprod\n sdot $0.4s, $2.16b, $3.16b"
        return builder.asm(ir.FunctionType(WORDS, [WORDS] * 3), sdot, "=w,0,w,w", [total, left, right], False)
    products = _avx2(builder, "vpmaddubsw", left, right)
    return products if total is None else _avx2(builder, "vpaddw", total, products)


def _avx2(builder: Any, name: str, first: Any, second: Any) -> Any:
    """As assembly, because LLVM would reorder its own operations until the sums no longer fit the registers."""
    kind = ir.FunctionType(WORDS, [WORDS, WORDS])
    return builder.asm(kind, f"{name} $2, $1, $0", "=x,x,x", [first, second], side_effect=False)


def _widened(builder: Any, shorts: Any) -> Any:
    return _avx2(builder, "vpmaddwd", shorts, WORDS([0x10001] * LANES))  # each half times one


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = ir.VectorType(INT, 2 * parts[0].type.count)(list(range(2 * parts[0].type.count)))
        parts = [builder.shuffle_vector(*pair, both) for pair in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@intrinsic
def tile(_: Any, left: Any, start: Any, row_step: Any, step: Any, right: Any, panel: Any, ahead: Any) -> Any:
    """A tile's sums, as a vector for each row. Starts and steps count words.

    Meanwhile a quarter of a panel, from `ahead` on, is fetched into the cache.
    """
    columns = range(0, COLUMNS, LANES)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        left, right = (context.make_array(signature.args[n])(context, builder, given[n]) for n in (0, 4))
        _, start, row_step, step, _, panel, ahead = given
        number = start.type

        def at(pointer: Any, count: Any, size: Any) -> Any:
            return builder.gep(pointer, [builder.mul(count, size)])

        rows = [at(builder.gep(left.data, [start]), number(row), row_step) for row in range(ROWS)]
        totals = {place: cgutils.alloca_once_value(builder, WORDS(None)) for place in product(range(ROWS), columns)}
        rounds = builder.udiv(builder.extract_value(right.shape, 1), number(COLUMNS * STEPS))
        with cgutils.for_range(builder, rounds) as loop:
            sums = {place: builder.load(total) if STEPS == 1 else None for place, total in totals.items()}
            for inner in range(STEPS):
                word = builder.add(builder.mul(loop.index, number(STEPS)), number(inner))
                if inner % 4 == 0:
                    coming = at(builder.gep(right.data, [ahead]), word, number(COLUMNS // 4))
                    coming = builder.bitcast(coming, BYTE.as_pointer())
                    call(builder, "llvm.prefetch.p0", ir.VoidType(), coming, INT(0), INT(2), INT(1))
                words = at(builder.gep(right.data, [panel]), word, number(COLUMNS))
                for row, column in totals:
                    pointer = builder.bitcast(builder.gep(words, [number(column)]), WORDS.as_pointer())
                    factors = (
                        repeat(builder, builder.load(at(rows[row], word, step)), LANES),
                        builder.load(pointer, align=4),
                    )
                    sums[row, column] = _add_products(builder, sums[row, column], *factors)
            for place, total in totals.items():
                added = sums[place] if STEPS == 1 else builder.add(builder.load(total), _widened(builder, sums[place]))
                builder.store(added, total)
        joined = (_joined(builder, [builder.load(totals[row, column]) for column in columns]) for row in range(ROWS))
        floats = [builder.sitofp(row, ir.VectorType(FLOAT, COLUMNS)) for row in joined]
        return context.make_tuple(builder, signature.return_type, floats)

    return types.UniTuple(Vector(COLUMNS), ROWS)(left, *[types.intp] * 3, right, types.intp, types.intp), generate
