"""Blobs, and where their bytes are."""

from __future__ import annotations

import abc
import dataclasses
import functools
import io
import os
from collections.abc import Callable, Iterator
from typing import IO, Any, Protocol, TypeAlias, cast

from rowsmith import _native
from rowsmith._stream import stream_of
from rowsmith.errors import InvalidInputError, StateError

_PIECE_BYTES = 8 << 20
_DESCRIPTOR_MARK = b"\x02CSEDBOLB"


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

    @classmethod
    def is_blob_descriptor(cls, data: object) -> bool:
        """Whether `data` starts as a descriptor does. Those of the first version have no mark."""
        return isinstance(data, bytes | bytearray) and data.startswith(_DESCRIPTOR_MARK)

    @classmethod
    def parse_if_serialized(cls, data: bytes) -> BlobDescriptor | None:
        try:
            return cls.deserialize(data)
        except InvalidInputError:
            return None


class _UriReader(Protocol):
    def new_input_stream(self, uri: str, /) -> IO[bytes]: ...


class UriReaderFactory(Protocol):
    """Supplies the bytes behind descriptors that name a place outside the table."""

    def create(self, uri: str, /) -> _UriReader: ...


class Blob(abc.ABC):
    """The value of a BLOB column. In a row or a column of Python values it stands for its bytes."""

    @abc.abstractmethod
    def to_data(self) -> bytes: ...

    @abc.abstractmethod
    def to_descriptor(self) -> BlobDescriptor: ...

    @abc.abstractmethod
    def new_input_stream(self) -> IO[bytes]:
        """A stream that can seek, and fetches just what is read from it."""

    @staticmethod
    def from_data(data: bytes) -> Blob:
        return BlobData(data)

    @staticmethod
    def from_local(file: str | os.PathLike[str]) -> Blob:
        return BlobRef(_LocalFiles(), BlobDescriptor(os.fspath(file), 0, -1))

    @staticmethod
    def from_file(file_io: _UriReader, file_path: str, offset: int, length: int) -> Blob:
        return BlobRef(file_io, BlobDescriptor(file_path, offset, length))

    @staticmethod
    def from_descriptor(uri_reader: _UriReader, descriptor: BlobDescriptor) -> Blob:
        return BlobRef(uri_reader, descriptor)

    @staticmethod
    def from_bytes(
        data: bytes | None,
        file_io: _UriReader | None = None,
        uri_reader_factory: UriReaderFactory | None = None,
        allow_blob_data: bool = True,
    ) -> Blob | None:
        """A blob's own bytes, or a descriptor that the factory or the table's `file_io` reads."""
        if data is not None and allow_blob_data and not BlobDescriptor.is_blob_descriptor(data):
            return BlobData(data)
        return Blob.from_descriptor_bytes(data, file_io, uri_reader_factory)

    @staticmethod
    def from_descriptor_bytes(
        data: bytes | None,
        file_io: _UriReader | None = None,
        uri_reader_factory: UriReaderFactory | None = None,
    ) -> Blob | None:
        if data is None:
            return None
        descriptor = BlobDescriptor.deserialize(data)
        if uri_reader_factory is not None:
            return BlobRef(uri_reader_factory.create(descriptor.uri), descriptor)
        if file_io is None:
            raise InvalidInputError("reading a descriptor needs a `file_io` or a reader factory")
        return BlobRef(file_io, descriptor)

    def _as_cell(self) -> bytes:
        return self.to_data()


class BlobData(Blob):
    """A blob in memory."""

    def __init__(self, data: bytes | None = None) -> None:
        if not isinstance(data, bytes | bytearray | None):
            raise TypeError(f"a blob is bytes, not a {type(data).__name__}")
        self.data = bytes(data or b"")

    def to_data(self) -> bytes:
        return self.data

    def to_descriptor(self) -> BlobDescriptor:
        raise StateError("a blob in memory has no descriptor")

    def new_input_stream(self) -> IO[bytes]:
        return io.BytesIO(self.data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BlobData) and self.data == other.data

    def __hash__(self) -> int:
        return hash(self.data)


@dataclasses.dataclass(frozen=True)
class BlobRef(Blob):
    """A blob that is read when it is asked for."""

    uri_reader: _UriReader = dataclasses.field(compare=False, repr=False)
    descriptor: BlobDescriptor

    def to_data(self) -> bytes:
        with self.new_input_stream() as stream:
            return stream.read()

    def to_descriptor(self) -> BlobDescriptor:
        return self.descriptor

    def new_input_stream(self) -> IO[bytes]:
        blob = self.descriptor
        # A table's own reader need not ask how long the file is.
        if open_blob := getattr(self.uri_reader, "_open_blob", None):
            return cast(IO[bytes], open_blob(blob))
        file = self.uri_reader.new_input_stream(blob.uri)
        length = blob.length
        if length == -1:
            file.seek(0, io.SEEK_END)
            length = max(file.tell() - blob.offset, 0)
        return stream_of(functools.partial(_read_at, file), blob.offset, length, file.close)


class _LocalFiles:
    def new_input_stream(self, uri: str, /) -> IO[bytes]:
        return open(uri.removeprefix("file://"), "rb")


def _read_at(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    data = bytearray()
    while len(data) < size and (piece := file.read(size - len(data))):
        data += piece
    return bytes(data)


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
