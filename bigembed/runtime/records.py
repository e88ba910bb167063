"""Results of tasks as JSON, so that a checkpoint holds no pickle."""

import base64
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from bigembed.runtime.blob import Blob

T = TypeVar("T")
_CLASSES: dict[str, type] = {}


def record(cls: type[T]) -> type[T]:
    """Let tasks and steps return this dataclass. Its name and fields become part of the checkpoint format."""
    if _CLASSES.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"two records are named {cls.__name__}")
    return cls


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def encode(value: Any, encode_blob: Callable[[Blob], Any]) -> Any:
    """Takes numbers, text, small arrays, blobs, records, and lists, tuples and text-keyed dicts of these."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, encode_blob) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), encode_blob)}
    if isinstance(value, Blob):
        return {"blob": encode_blob(value)}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return {"array": [value.dtype.str, list(value.shape), base64.b64encode(value.tobytes()).decode()]}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: encode(item, encode_blob) for key, item in value.items()}}
    if _CLASSES.get(type(value).__name__) is type(value):
        return {type(value).__name__: encode(_fields(value), encode_blob)}
    raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")


def decode(value: Any, decode_blob: Callable[[Any], Blob]) -> Any:
    if isinstance(value, list):
        return [decode(item, decode_blob) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, body),) = value.items()
    if tag == "tuple":
        return tuple(decode(body, decode_blob))
    if tag == "blob":
        return decode_blob(body)
    if tag == "array":
        return np.frombuffer(base64.b64decode(body[2]), body[0]).reshape(body[1]).copy()
    if tag == "dict":
        return {key: decode(item, decode_blob) for key, item in body.items()}
    return _CLASSES[tag](**decode(body, decode_blob))


def blobs_in(value: Any) -> Iterator[Blob]:
    if isinstance(value, Blob):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from blobs_in(item)
    elif isinstance(value, dict):
        yield from blobs_in(list(value.values()))
    elif dataclasses.is_dataclass(value):
        yield from blobs_in(_fields(value))


def in_memory(value: T) -> T:
    """A copy of `value` whose blobs need no file, and so outlive their job."""
    if isinstance(value, Blob):
        return Blob("", value.size, data=value.read())  # type: ignore[return-value]
    if isinstance(value, list):
        return [in_memory(item) for item in value]  # type: ignore[return-value]
    if isinstance(value, dict):
        return {key: in_memory(item) for key, item in value.items()}  # type: ignore[return-value]
    if dataclasses.is_dataclass(value):
        return type(value)(**in_memory(_fields(value)))  # type: ignore[return-value,misc]
    return value
