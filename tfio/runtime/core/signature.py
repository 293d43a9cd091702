"""An op's inputs and outputs, and the types that tie them together.

A signature is written `a: T, b: T -> product: T`. After each name comes

    int32     a fixed type
    T         a type attribute, which the inputs decide unless the kernel takes it as a keyword
    N*T       a list of N tensors of one type
    *Tin      a list of tensors of any types

Ops receive their inputs as one flat sequence. Lists whose length is not an attribute share what is left equally.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from tfio import dtypes
from tfio.dtypes import DType
from tfio.errors import InvalidArgumentError

Attrs = Mapping[str, Any]

_FIXED = {dtype.name: dtype for dtype in dtypes.ALL}


class Arg(NamedTuple):
    """An input or an output."""

    name: str
    type: str  # a dtype's name, or an attribute's
    length: str | None  # None for one tensor, an attribute's name for `N*T`, and "" for `*Tin`
    dtype: DType | None  # the type, if it is fixed
    is_list: bool

    def tensors(self, attrs: Attrs) -> int | None:
        """How many tensors this stands for, if the attributes tell."""
        if self.length is None:
            return 1
        if self.length:
            return attrs.get(self.length)
        return len(attrs[self.type]) if self.type in attrs else None

    def __str__(self) -> str:
        return f"{self.name}: {self.type}" if self.length is None else f"{self.name}: {self.length}*{self.type}"


def parse(signature: str) -> tuple[tuple[Arg, ...], tuple[Arg, ...]]:
    """The inputs and the outputs."""
    inputs, outputs = signature.split("->")
    return _parse_args(inputs), _parse_args(outputs)


def _parse_args(text: str) -> tuple[Arg, ...]:
    args = []
    for item in filter(str.strip, text.split(",")):
        name, type = item.split(":")
        length, star, type = type.strip().rpartition("*")
        args.append(Arg(name.strip(), type, length if star else None, _FIXED.get(type), bool(star)))
    return tuple(args)


def group(args: Sequence[Arg], flat: Sequence[Any], attrs: Attrs) -> list[Any]:
    """Flat values as one item for each argument, with a list for each list argument."""
    counts = [arg.tensors(attrs) for arg in args]
    share = max(len(flat) - sum(filter(None, counts)), 0) // (counts.count(None) or 1)
    grouped = []
    start = 0
    for arg, count in zip(args, counts, strict=True):
        end = start + (share if count is None else count)
        if end <= len(flat):
            grouped.append(list(flat[start:end]) if arg.is_list else flat[start])
        start = end
    if start != len(flat):
        raise InvalidArgumentError(f"{len(flat)} tensors do not fit the arguments ({', '.join(map(str, args))})")
    return grouped


def flatten(args: Sequence[Arg], grouped: Sequence[Any]) -> list[Any]:
    """The reverse of `group`."""
    flat = []
    for arg, item in zip(args, grouped, strict=True):
        if arg.length is None:
            flat.append(item)
        else:
            flat.extend(item)
    return flat


def bind_types(
    args: Sequence[Arg], types: Sequence[Any], attrs: Attrs, allowed: Mapping[str, Collection[DType]]
) -> dict[str, Any]:
    """`attrs` with the type and length attributes that the inputs' (grouped) types imply, all checked."""
    bound = dict(attrs)
    for arg, given in zip(args, types, strict=True):
        if arg.length == "":
            bound[arg.type] = tuple(given)
            continue
        if arg.length and bound.setdefault(arg.length, len(given)) != len(given):
            raise InvalidArgumentError(f"{arg.name!r} needs {bound[arg.length]} tensors, not {len(given)}")
        for dtype in given if arg.is_list else (given,):
            expected = arg.dtype or bound.setdefault(arg.type, dtype)
            if dtype is not expected:
                raise InvalidArgumentError(f"{arg.name!r} must be {expected}, not {dtype}; cast it first")
    for name, choices in allowed.items():
        if isinstance(bound.get(name), DType) and not any(bound[name] is choice for choice in choices):
            raise InvalidArgumentError(f"{name} cannot be {bound[name]}; it is one of {', '.join(map(str, choices))}")
    return bound


def types_of(args: Sequence[Arg], bound: Attrs) -> tuple[DType, ...]:
    """The flat types of `args`, given every attribute."""
    types: list[DType] = []
    for arg in args:
        if arg.dtype is None and arg.type not in bound:
            raise InvalidArgumentError(f"the type of {arg.name!r} is unknown, because an input list is empty")
        type: Any = arg.dtype or bound[arg.type]
        types.extend(type if arg.length == "" else [type] * (arg.tensors(bound) or 0))
    return tuple(types)
