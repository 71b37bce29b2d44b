"""Classes whose fields and methods compiled code can use.

Compiled code holds an instance as one pointer, to a row of 8-byte words: the address of its class's table of methods,
then its fields. That is how C++ lays out an object, and it lets one compiled algorithm serve every implementation of
an interface. numba's own typed function pointers carry no data, so each implementation would need the same fields.
"""

import dataclasses
import inspect
import threading
from abc import ABC
from array import array
from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from bayesreg.compiled.annotations import numba_type, signature_of
from bayesreg.compiled.decorators import BUILDERS, compiled_for, entry_point, inline
from bayesreg.compiled.layouts import DATA_WORD, SHAPE_WORD

_WORD = ir.IntType(64)
_TABLE_LOCK = threading.Lock()


class _StructType(types.Type):
    def __init__(self, cls: type) -> None:
        self.cls, self.in_package = cls, cls.__module__.startswith("bayesreg.")
        # Machine code is found by name, and a notebook may define two classes of one name.
        super().__init__(f"{cls.__module__}.{cls.__qualname__}{'' if self.in_package else id(cls)}")

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.promote if isinstance(other, _StructType) and issubclass(self.cls, other.cls) else None


class _Field:
    """One word. An array's is the address of NumPy's own object, which knows its data and shape."""

    def __init__(self, name: str, kind: Any, place: int) -> None:
        self.name, self.kind, self.place = name, kind, place

    def __set__(self, owner: Any, value: Any) -> None:
        owner._words[self.place] = self.word(owner, value)
        owner.__dict__[self.name] = value  # It must outlive its address. Python reads it from there.

    def word(self, owner: Any, value: Any) -> int:
        return int(value)


class _Number(_Field):
    def __set__(self, owner: Any, value: Any) -> None:
        (owner._floats if self.kind is types.float64 else owner._words)[self.place] = value

    def __get__(self, owner: Any, cls: type) -> Any:
        return self if owner is None else (owner._floats if self.kind is types.float64 else owner._words)[self.place]


class _Array(_Field):
    def __init__(self, name: str, kind: Any, place: int) -> None:
        super().__init__(name, kind, place)
        self.layout = as_dtype(kind.dtype), kind.ndim, True

    def word(self, owner: Any, value: Any) -> int:
        if (value.dtype, value.ndim, value.flags.c_contiguous) != self.layout:
            raise TypeError(f"{type(owner).__name__}.{self.name} must be an {self.kind}, got {value!r}")
        return id(value)


class _Member(_Field):
    def word(self, owner: Any, value: Any) -> int:
        return _address(value, self.kind)


class _Members(_Field):
    def word(self, owner: Any, value: Any) -> int:
        addresses = owner.__dict__[self] = np.array([_address(each, self.kind.dtype) for each in value], np.int64)
        return id(addresses)


def _field_class(kind: Any) -> type[_Field]:
    if isinstance(kind, types.Array):
        return _Members if isinstance(kind.dtype, _StructType) else _Array
    return _Member if isinstance(kind, _StructType) else _Field if kind is types.boolean else _Number


def _address(value: Any, kind: _StructType) -> int:
    if kind.cls not in type(value).__mro__:
        raise TypeError(f"expected a {kind.cls.__name__}, got {value!r}")
    return value._address


@dataclass_transform()
class Struct(ABC):  # noqa: B024
    """A dataclass of numbers, arrays and other structs. Compiled code may assign to its floats and ints.

    A method is compiled when compiled code first calls it, and merged into its caller. Its arguments go by position.
    Of several bases, only the first keeps its fields in their places, so an instance can be passed only as that one.
    """

    _fields: ClassVar[dict[str, _Field]] = {}
    _numba_type_: ClassVar[Any]
    _words: Any
    _floats: Any  # The same memory.
    _address: int

    def __init_subclass__(cls) -> None:
        cls._numba_type_, cls._fields = _StructType(cls), dict(cls._fields)
        declared = dataclasses.fields(dataclasses.dataclass(eq=False, repr=False)(cls))  # type: ignore
        for field in (each for each in declared if each.name not in cls._fields):
            kind = numba_type(field.type)
            cls._fields[field.name] = _field_class(kind)(field.name, kind, 1 + len(cls._fields))
            setattr(cls, field.name, cls._fields[field.name])
        for name, member in vars(cls).items():
            if inspect.isfunction(member):
                _call_template(name)
        BUILDERS.append(partial(_method_table, cls))

    def __new__(cls, *fields: Any, **named: Any) -> Self:
        self = super().__new__(cls)
        self._words = words = array("q", _method_table(cls).buffer_info()[:1]) * (1 + len(cls._fields))
        self._floats, self._address = memoryview(words).cast("B").cast("d"), words.buffer_info()[0]
        return self

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, name) for name in self._fields)


@cache
def _call_template(name: str) -> type:
    """Tells numba the signature of a call to a method of this name, and how to make it."""

    class Call(templates.AbstractTemplate):
        key = Struct, name

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if declared := _pointed_to(self.this.cls, name):
                return signature_of(declared, self.this).as_method()
            function = types.Dispatcher(_method(getattr(self.this.cls, name)))
            return function.get_call_type(self.context, (self.this, *arguments), {}).as_method()

    @lower_builtin(Call.key, _StructType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cls = signature.args[0].cls
        if not _pointed_to(cls, name):
            return context.get_function(types.Dispatcher(_method(getattr(cls, name))), signature)(builder, arguments)
        address = _constant(builder, _constant(builder, arguments[0], 0), list(_interface_methods(cls)).index(name))
        kinds = signature.return_type, signature.args
        function = builder.inttoptr(address, context.call_conv.get_function_type(*kinds).as_pointer())
        status, result = context.call_conv.call_function(builder, function, *kinds, arguments)
        with builder.if_then(status.is_error, likely=False):
            context.call_conv.return_status_propagate(builder, status)
        return result

    return Call


_method = cache(inline)
_entry_point = cache(partial(entry_point, no_cpython_wrapper=True))


@cache
def _interface_methods(cls: type) -> dict[str, Callable[..., Any]]:
    members = [vars(base) for base in reversed(cls.__mro__) if Interface in base.__bases__]
    return {name: f for own in members for name, f in own.items() if inspect.isfunction(f) and name[0] != "_"}


def _pointed_to(cls: type, name: str) -> Callable[..., Any] | None:
    """The interface's declaration, if the method to run is known only at run time."""
    return _interface_methods(cls).get(name) if inspect.isabstract(cls) else None


@cache
def _method_table(cls: Any) -> Any:
    """Instances hold only its address, so threads that ask at once must all get the one table that is kept."""
    with _TABLE_LOCK:
        return _compile_methods(cls)


@cache
def _compile_methods(cls: Any) -> Any:
    """Compiles the class's side of its interface. A method left at the interface's default is shared."""
    addresses = []
    for name, declared in {} if inspect.isabstract(cls) else _interface_methods(cls).items():
        function = getattr(cls, name)
        owner = next(base for base in cls.__mro__ if name in vars(base)) if function is declared else cls
        compiled = compiled_for(_entry_point(function), signature_of(declared, owner._numba_type_))
        addresses.append(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
    return array("q", addresses)


class Interface(Struct):
    """The methods that a direct subclass declares are called through pointers, with the types that it annotates.

    One that also derives from another interface extends that one's table.
    """


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = _StructType

    def generic_resolve(self, owner: Any, name: str) -> Any:
        if name in owner.cls._fields:
            return owner.cls._fields[name].kind
        return types.BoundFunction(_call_template(name), owner) if hasattr(owner.cls, name) else None


@register_model(_StructType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


def _constant(builder: Any, words: Any, place: int) -> Any:
    """A word that no compiled code changes. EffectSentence so, LLVM lifts it out of loops, which can then vectorise."""
    words = builder.inttoptr(words, _WORD.as_pointer()) if words.type == _WORD else words
    word = builder.load(builder.gep(words, [_WORD(place)]))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


def _variable(context: Any, builder: Any, words: Any, field: _Field) -> Any:
    return builder.bitcast(builder.gep(words, [_WORD(field.place)]), context.get_value_type(field.kind).as_pointer())


@lower_getattr_generic(_StructType)
def _read(context: Any, builder: Any, owner: Any, words: Any, name: str) -> Any:
    field = owner.cls._fields[name]
    if isinstance(field, _Number):
        return builder.load(_variable(context, builder, words, field))
    word, kind = _constant(builder, words, field.place), field.kind
    if kind is types.boolean:
        return builder.icmp_signed("!=", word, _WORD(0))
    if isinstance(field, _Member):
        return builder.inttoptr(word, _WORD.as_pointer())
    data, lengths = _constant(builder, word, DATA_WORD), _constant(builder, word, SHAPE_WORD)
    shape = [_constant(builder, lengths, axis) for axis in range(kind.ndim)]
    view = context.make_array(kind)(context, builder)
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(view, builder.inttoptr(data, view.data.type), shape, strides, strides[-1], None)
    return view._getvalue()


@lower_setattr_generic(_StructType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = signature.args[0].cls._fields[name]
    if not isinstance(field, _Number):
        raise TypeError(f"compiled code may assign only to a float or int, not to {name}")
    value = context.cast(builder, arguments[1], signature.args[1], field.kind)
    builder.store(value, _variable(context, builder, arguments[0], field))


@lower_cast(_StructType, _StructType)
def _as_base(context: Any, builder: Any, source: Any, target: Any, words: Any) -> Any:
    return words


@unbox(_StructType)
def _from_python(kind: Any, value: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr_string(value, "_address")
    words = unboxer.builder.inttoptr(unboxer.pyapi.long_as_longlong(address), _WORD.as_pointer())
    unboxer.pyapi.decref(address)
    return NativeValue(words)
