"""Teaches Numba the vector type of `lanes`, and the LLVM instructions for each operation on it.

This reaches below Numba's documented interface. Loops that its own vectoriser takes can match it on the shipped
networks, but take over twice as long on the papers' 27 inputs, and could not run as NumPy where there is no Numba.
pyproject.toml bounds Numba's version, and tests/diagnosis/test_model.py compares the compiled code with the NumPy.
"""

import operator
from collections.abc import Callable
from typing import Any, Final, TypeAlias, TypeVar

from edgephm.jit import COMPILED

LANES: Final = 16

_F = TypeVar("_F", bound=Callable[..., object])
_Untyped: TypeAlias = Any  # llvmlite and Numba's internals have no annotations
_FRACTION_BITS: Final = 23
_EXPONENT_BIAS: Final = 127
_MAY_FUSE: Final = ("contract",)


def vector_instruction(function: _F) -> _F:
    """In kernels, replace a function with the method of `_Emitter` that has its name."""
    if COMPILED:
        _lower(function, (types.VarArg(types.Any),))
        _declare(function, lambda *_: types.none if function.__name__ == "store" else _LANES_TYPE)
    return function


class _Emitter:
    """Writes instructions. Every operand is a vector, except the matrix, row and start of `load` and `store`."""

    def __init__(self, context: _Untyped, builder: _Untyped) -> None:
        self.context, self.builder = context, builder

    def emit(self, name: str, kinds: _Untyped, operands: _Untyped) -> _Untyped:
        if isinstance(kinds[0], types.Array):
            return getattr(self, name)(self._address(kinds, operands), *operands[3:])
        return getattr(self, name)(*map(self._vector, kinds, operands))

    def load(self, address: _Untyped) -> _Untyped:
        return self.builder.load(address, align=4)

    def store(self, address: _Untyped, lanes: _Untyped) -> _Untyped:
        self.builder.store(lanes, address, align=4)
        return self.context.get_dummy_value()

    def broadcast(self, lanes: _Untyped) -> _Untyped:
        return lanes

    def add(self, first: _Untyped, second: _Untyped) -> _Untyped:
        return self.builder.fadd(first, second, flags=_MAY_FUSE)

    def sub(self, first: _Untyped, second: _Untyped) -> _Untyped:
        return self.builder.fsub(first, second, flags=_MAY_FUSE)

    def mul(self, first: _Untyped, second: _Untyped) -> _Untyped:
        return self.builder.fmul(first, second, flags=_MAY_FUSE)

    def truediv(self, first: _Untyped, second: _Untyped) -> _Untyped:
        return self.builder.fdiv(first, second)

    def maximum(self, first: _Untyped, second: _Untyped) -> _Untyped:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)

    def minimum(self, first: _Untyped, second: _Untyped) -> _Untyped:
        return self.builder.select(self.builder.fcmp_ordered("<", first, second), first, second)

    def exceeds(self, first: _Untyped, second: _Untyped) -> _Untyped:
        return self.builder.uitofp(self.builder.fcmp_ordered(">", first, second), _FLOATS)

    def sqrt(self, lanes: _Untyped) -> _Untyped:
        return self._built_in("sqrt", lanes)

    def _nearest_whole(self, lanes: _Untyped) -> _Untyped:
        return self._built_in("rint", lanes)

    def _power_of_two(self, whole: _Untyped) -> _Untyped:
        exponent = self.builder.add(self.builder.fptosi(whole, _INTEGERS), _INTEGERS(_EXPONENT_BIAS))
        return self.builder.bitcast(self.builder.shl(exponent, _INTEGERS(_FRACTION_BITS)), _FLOATS)

    def _binary_exponent(self, positive: _Untyped) -> _Untyped:
        exponent = self.builder.lshr(self.builder.bitcast(positive, _INTEGERS), _INTEGERS(_FRACTION_BITS))
        return self.builder.sitofp(self.builder.sub(exponent, _INTEGERS(_EXPONENT_BIAS)), _FLOATS)

    def _built_in(self, name: str, lanes: _Untyped) -> _Untyped:
        signature = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.v{LANES}f32")
        return self.builder.call(function, [lanes])

    def _vector(self, kind: _Untyped, operand: _Untyped) -> _Untyped:
        if kind == _LANES_TYPE:
            return operand
        number = self.context.cast(self.builder, operand, kind, types.float32)
        first_lane = self.builder.insert_element(_FLOATS(None), number, _INTEGERS.element(0))
        return self.builder.shuffle_vector(first_lane, first_lane, _INTEGERS(0))

    def _address(self, kinds: _Untyped, operands: _Untyped) -> _Untyped:
        matrix = self.context.make_array(kinds[0])(self.context, self.builder, operands[0])
        place = [self.context.cast(self.builder, operands[index], kinds[index], types.intp) for index in (1, 2)]
        item = cgutils.get_item_pointer(self.context, self.builder, kinds[0], matrix, place)
        return self.builder.bitcast(item, _FLOATS.as_pointer())


def _declare(function: Callable[..., object], result_of: Callable[..., object]) -> None:
    def generic(_: _Untyped, kinds: _Untyped, __: _Untyped) -> _Untyped:
        result = result_of(*kinds)
        return result and templates.signature(result, *kinds)

    template = type(function.__name__, (templates.AbstractTemplate,), {"key": function, "generic": generic})
    templates.infer_global(function, types.Function(template))


def _lower(function: Callable[..., object], kinds: tuple[object, ...]) -> None:
    def emit(context: _Untyped, builder: _Untyped, signature: _Untyped, operands: _Untyped) -> _Untyped:
        return _Emitter(context, builder).emit(function.__name__, signature.args, operands)

    extending.lower_builtin(function, *kinds)(emit)


if COMPILED:
    from llvmlite import ir
    from numba import extending, types
    from numba.core import cgutils
    from numba.core.typing import templates

    _FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)

    class LanesType(types.Type):  # type: ignore[misc]
        pass

    _LANES_TYPE = LanesType("Lanes")
    extending.register_model(LanesType)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _FLOATS))
    for _operator in (operator.add, operator.sub, operator.mul, operator.truediv):
        _declare(_operator, lambda *kinds: _LANES_TYPE if _LANES_TYPE in kinds else None)
        for _kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            _lower(_operator, _kinds)
