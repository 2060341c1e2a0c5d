"""A part of a file as a file."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import IO, Any, cast

from rowsmith.errors import InvalidInputError


def stream_of(
    read: Callable[[int, int], bytes],
    start: int,
    length: int,
    close: Callable[[], None] | None = None,
) -> IO[bytes]:
    """The `length` bytes from `start` on of a file whose parts `read` gives, by offset and size."""
    return cast(IO[bytes], _Part(read, start, length, close))


class _Part(io.RawIOBase):
    def __init__(
        self,
        read: Callable[[int, int], bytes],
        start: int,
        length: int,
        close: Callable[[], None] | None,
    ) -> None:
        self._read = read
        self._start = start
        self._length = length
        self._close = close
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._length}
        if whence not in origins or origins[whence] + offset < 0:
            raise InvalidInputError(f"a blob has no position {offset} from {whence}")
        self._position = origins[whence] + offset
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        if self.closed:
            raise InvalidInputError("the blob's stream is closed")
        left = max(self._length - self._position, 0)
        size = left if size is None or size < 0 else min(size, left)
        data = self._read(self._start + self._position, size) if size else b""
        if len(data) != size:
            raise InvalidInputError("the file ends before the blob that its descriptor names")
        self._position += size
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if self._close is not None and not self.closed:
            self._close()
        super().close()
