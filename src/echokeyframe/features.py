"""A result's columns, as `datasets` types them."""

from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from datasets import Features, List, Value

from echokeyframe.result import Result

_VALUE_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}


def _feature(hint: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return _feature(present)
    if origin is Literal:
        return Value("string")
    if origin is list:
        return List(_feature(arguments[0]))
    if is_typeddict(hint):
        return {key: _feature(value) for key, value in get_type_hints(hint).items() if key in hint.__required_keys__}
    return Value(_VALUE_TYPES[hint])


RESULT_FEATURES = Features(_feature(Result))
"""For `Dataset.map`, which would otherwise take a column that is empty in its first rows to be always empty."""
