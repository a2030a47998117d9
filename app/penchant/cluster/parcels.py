"""Carries a snapshot to the nodes through Ray's object store."""

import weakref
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import ray

from penchant_models.data import Array, Events, Snapshot


class Parcel(NamedTuple):
    """References to a snapshot's parts. The processes of a node all map one copy of its events."""

    columns: list[tuple[Any, slice]]
    users: Any
    items: Any

    def opened(self) -> Snapshot:
        events = Events(*(ray.get(whole)[rows] for whole, rows in self.columns))
        return Snapshot(events, ray.get(self.users), ray.get(self.items))


class Packer:
    """Stores each part once. A stretch of a log, such as its older events, refers to the whole."""

    def __init__(self) -> None:
        self._arrays: dict[int, Any] = {}
        self._lists: dict[int, tuple[object, Any]] = {}  # each is held, so that nothing else gets its id

    def pack(self, data: Snapshot) -> Parcel:
        columns = [self._column(getattr(data.events, field.name)) for field in fields(Events)]
        return Parcel(columns, self._list(data.users), self._list(data.items))

    def _column(self, column: Array) -> tuple[Any, slice]:
        whole = column.base
        if not (len(column) and isinstance(whole, np.ndarray) and _layout(whole) == _layout(column)):
            whole = column
        if id(whole) not in self._arrays:
            self._arrays[id(whole)] = ray.put(whole)
            weakref.finalize(whole, self._arrays.pop, id(whole))
        start = 0 if whole is column else (column.ctypes.data - whole.ctypes.data) // whole.strides[0]
        return self._arrays[id(whole)], slice(start, start + len(column))

    def _list(self, values: object) -> Any:
        if id(values) not in self._lists:
            self._lists[id(values)] = values, ray.put(values)
        return self._lists[id(values)][1]


def _layout(array: Array) -> object:
    return array.dtype, array.strides
