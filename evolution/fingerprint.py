"""A digest of a user's functions, the same in every process, so that a changed evaluator does not resume an old run."""

import functools
import hashlib
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

_DEEPEST = 12


def fingerprint(value: object) -> str:
    """It covers code, and the values and functions that the code names. It cannot see files or other packages."""
    digest = hashlib.sha256()
    for part in _parts(value, None, ()):
        digest.update(part if isinstance(part, bytes) else part.encode(errors="replace"))
        digest.update(b"\0")
    return digest.hexdigest()[:16]


def _parts(value: Any, module: str | None, above: tuple[int, ...]) -> Iterator[str | bytes]:
    """`module` is that of the outermost function. Only functions and objects of that module are opened."""
    yield type(value).__qualname__
    if id(value) in above or len(above) > _DEEPEST:
        return
    inner: list[Any] = []
    if value is None or isinstance(value, float | complex | str | bytes | range):
        yield repr(value)
    elif isinstance(value, int):
        yield hex(value)
    elif isinstance(value, list | tuple):
        inner = [len(value), *value]
    elif isinstance(value, set | frozenset):
        yield from sorted(map(fingerprint, value))
    elif isinstance(value, Mapping):
        inner = list(value.items())
    elif isinstance(value, types.CodeType):
        inner = [value.co_code, value.co_consts, value.co_names]
    elif callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
        inner = [value.__wrapped__]
    elif isinstance(value, functools.partial):
        inner = [value.func, value.args, value.keywords]
    elif isinstance(value, types.MethodType):
        inner = [value.__func__, value.__self__]
    elif isinstance(value, types.FunctionType) and module in (None, str(value.__module__)):
        module, inner = str(value.__module__), [value.__code__, value.__defaults__, value.__kwdefaults__]
        inner += [value.__globals__.get(name) for name in _names(value.__code__)]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # Its variable has no value yet.
                inner.append(cell.cell_contents)
    elif isinstance(value, type | types.ModuleType | types.FunctionType | types.BuiltinFunctionType):
        yield value.__name__
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        inner = [value.shape, value.dtype.str]
        yield value.tobytes()
    elif hasattr(value, "tolist"):
        inner = [value.tolist()]
    elif module in (None, type(value).__module__):
        methods = [each for each in vars(type(value)).values() if isinstance(each, types.FunctionType)]
        module, inner = type(value).__module__, [getattr(value, "__dict__", None), *methods]
    for each in inner:
        yield from _parts(each, module, (*above, id(value)))


def _names(code: types.CodeType) -> list[str]:
    nested = (name for each in code.co_consts if isinstance(each, types.CodeType) for name in _names(each))
    return sorted({*code.co_names, *nested})
