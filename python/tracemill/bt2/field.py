"""bt2's fields. Where Python has a type that behaves as one does, the field is of that type."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

# Each with the first and the last value of its ranges.
Labels = list[tuple[str, list[tuple[int, int]]]]


class _FieldConst:
    __slots__ = ()


class _NumericFieldConst(_FieldConst):
    __slots__ = ()


class _IntegralFieldConst(_NumericFieldConst, int):
    __slots__ = ()


class _BoolFieldConst(_IntegralFieldConst):
    __slots__ = ()

    def __repr__(self) -> str:
        return repr(bool(self))


class _IntegerFieldConst(_IntegralFieldConst):
    __slots__ = ()


class _UnsignedIntegerFieldConst(_IntegerFieldConst):
    __slots__ = ()


class _SignedIntegerFieldConst(_IntegerFieldConst):
    __slots__ = ()


class _EnumerationFieldConst(_IntegerFieldConst):
    _labels: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        return list(self._labels)

    def __repr__(self) -> str:
        return f"{int(self)} ({', '.join(self._labels)})"


class _UnsignedEnumerationFieldConst(_EnumerationFieldConst, _UnsignedIntegerFieldConst):
    pass


class _SignedEnumerationFieldConst(_EnumerationFieldConst, _SignedIntegerFieldConst):
    pass


class _RealFieldConst(_NumericFieldConst, float):
    __slots__ = ()


class _SinglePrecisionRealFieldConst(_RealFieldConst):
    __slots__ = ()


class _DoublePrecisionRealFieldConst(_RealFieldConst):
    __slots__ = ()


class _StringFieldConst(_FieldConst, str):
    __slots__ = ()


class _ContainerFieldConst(_FieldConst):
    __slots__ = ()


class _StructureFieldConst(_ContainerFieldConst, dict[str, Any]):
    __slots__ = ()

    def member_at_index(self, index: int) -> Any:
        return list(self.values())[index]


class _ArrayFieldConst(_ContainerFieldConst, list[Any]):
    __slots__ = ()

    @property
    def length(self) -> int:
        return len(self)


class _StaticArrayFieldConst(_ArrayFieldConst):
    __slots__ = ()


class _DynamicArrayFieldConst(_ArrayFieldConst):
    __slots__ = ()


class _DynamicArrayFieldWithLengthFieldConst(_DynamicArrayFieldConst):
    __slots__ = ()


class _BlobFieldConst(_FieldConst, bytes):
    __slots__ = ()

    @property
    def data(self) -> memoryview:
        return memoryview(self)


class _StaticBlobFieldConst(_BlobFieldConst):
    __slots__ = ()


class _DynamicBlobFieldConst(_BlobFieldConst):
    __slots__ = ()


class _DynamicBlobFieldWithLengthFieldConst(_DynamicBlobFieldConst):
    __slots__ = ()


class _Holder(_FieldConst):
    """Compares and prints as what it holds."""

    def __init__(self, index: int, held: Any) -> None:
        self._index, self._held = index, held

    def __eq__(self, other: object) -> bool:
        return bool(self._held == other)

    def __repr__(self) -> str:
        return repr(self._held)

    def __str__(self) -> str:
        return str(self._held)


class _OptionFieldConst(_Holder):
    @property
    def field(self) -> Any:
        return self._held

    @property
    def has_field(self) -> bool:
        return self._held is not None

    def __bool__(self) -> bool:
        return self.has_field


class _VariantFieldConst(_Holder, _ContainerFieldConst):
    @property
    def selected_option(self) -> Any:
        return self._held

    @property
    def selected_option_index(self) -> int:
        return self._index


class _VariantFieldWithUnsignedIntegerSelectorFieldConst(_VariantFieldConst):
    pass


class _VariantFieldWithSignedIntegerSelectorFieldConst(_VariantFieldConst):
    pass


class _BitArrayFieldConst(_Holder):
    def __init__(self, length: int, flags: Labels, value: int) -> None:
        self._length, self._flags, self._held = length, flags, value

    @property
    def value_as_integer(self) -> int:
        return int(self._held)

    @property
    def active_flag_labels(self) -> list[str]:
        ones = [bit for bit in range(self._length) if self._held >> bit & 1]
        return [flag[0] for flag in self._flags if any(labels_of(bit, [flag]) for bit in ones)]

    def __len__(self) -> int:
        return self._length


_BY_SORT: dict[str, Callable[..., _FieldConst]] = {
    "signed": _SignedIntegerFieldConst,
    "unsigned": _UnsignedIntegerFieldConst,
    "bool": _BoolFieldConst,
    "single": _SinglePrecisionRealFieldConst,
    "double": _DoublePrecisionRealFieldConst,
    "string": _StringFieldConst,
    "structure": _StructureFieldConst,
    "static array": _StaticArrayFieldConst,
    "array": _DynamicArrayFieldWithLengthFieldConst,
    "static blob": _StaticBlobFieldConst,
    "blob": _DynamicBlobFieldWithLengthFieldConst,
    "option": _OptionFieldConst,
    "variant": _VariantFieldWithUnsignedIntegerSelectorFieldConst,
    "signed variant": _VariantFieldWithSignedIntegerSelectorFieldConst,
}


def labels_of(value: int, labels: Labels) -> list[str]:
    return [text for text, ranges in labels if any(low <= value <= high for low, high in ranges)]


def wrapper(sort: str, labels: Labels, bits: int) -> Callable[..., _FieldConst]:
    """What makes a field of a plain value."""
    if sort == "bits":
        return partial(_BitArrayFieldConst, bits, labels)
    if not labels:
        return _BY_SORT[sort]
    cls = _SignedEnumerationFieldConst if sort == "signed" else _UnsignedEnumerationFieldConst

    @lru_cache(maxsize=256)
    def enumeration(value: int) -> _FieldConst:
        field = cls(value)
        field._labels = tuple(labels_of(value, labels))
        return field

    return enumeration
