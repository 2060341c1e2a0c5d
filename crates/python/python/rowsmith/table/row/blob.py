"""Where a blob's bytes are."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import IO, Any, Protocol, TypeAlias

from rowsmith import _native
from rowsmith.errors import InvalidInputError

_PIECE_BYTES = 8 << 20


@dataclasses.dataclass(frozen=True)
class BlobDescriptor:
    """Serialized, it stands for a blob in a write, or in a read with `blob-as-descriptor`."""

    uri: str
    offset: int
    length: int
    """-1 for the rest of the file."""

    def serialize(self) -> bytes:
        if self.offset < 0 or self.length < -1:
            raise InvalidInputError(f"{self} has a negative offset or length")
        length = None if self.length == -1 else self.length
        return _native.encode_descriptor(self.uri, self.offset, length)

    @classmethod
    def deserialize(cls, data: bytes) -> BlobDescriptor:
        return _descriptor(*_native.decode_descriptor(bytes(data)))


class _UriReader(Protocol):
    def new_input_stream(self, uri: str, /) -> IO[bytes]: ...


class UriReaderFactory(Protocol):
    """Supplies the bytes behind descriptors that name a place outside the table."""

    def create(self, uri: str, /) -> _UriReader: ...


BlobConsumer: TypeAlias = Callable[[str, BlobDescriptor | None], object]
"""Hears of each blob that is written, with its column; of a null, as None."""


def _descriptor(uri: str, offset: int, length: int | None) -> BlobDescriptor:
    return BlobDescriptor(uri, offset, -1 if length is None else length)


def _source(factory: UriReaderFactory | None) -> Any:
    return None if factory is None else functools.partial(_pieces, factory)


def _pieces(factory: UriReaderFactory, uri: str, offset: int, left: int | None) -> Iterator[bytes]:
    with factory.create(uri).new_input_stream(uri) as stream:
        if offset:
            stream.seek(offset)
        while piece := stream.read(_PIECE_BYTES if left is None else min(left, _PIECE_BYTES)):
            left = None if left is None else left - len(piece)
            yield piece


def _listener(consumer: BlobConsumer | None) -> Any:
    if consumer is None:
        return None
    return lambda column, parts: consumer(column, _descriptor(*parts) if parts else None)
