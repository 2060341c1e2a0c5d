"""Reads the files that blob descriptors name."""

from __future__ import annotations

import functools
import os
from typing import IO, Any

from rowsmith import _native
from rowsmith._handle import Handle
from rowsmith._stream import stream_of
from rowsmith.table.row.blob import BlobDescriptor


class FileIO:
    """A table's `file_io`. It reads as a scan does: a file outside the table takes the option
    `blob.allow-any-uri`. It pickles."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._by_process: dict[int, _native.BlobReader] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return FileIO, (self._handle,)

    def get_file_size(self, path: str) -> int:
        return self._reader().size(str(path))

    def new_input_stream(self, path: str) -> IO[bytes]:
        """A stream that can seek, and fetches just what is read from it."""
        return self._open_blob(BlobDescriptor(str(path), 0, -1))

    def _open_blob(self, blob: BlobDescriptor) -> IO[bytes]:
        length = blob.length
        if length == -1:
            length = max(self.get_file_size(blob.uri) - blob.offset, 0)
        return stream_of(functools.partial(self._reader().read, blob.uri), blob.offset, length)

    def _reader(self) -> _native.BlobReader:
        # Its connections do not survive a fork.
        if os.getpid() not in self._by_process:
            self._by_process[os.getpid()] = _native.BlobReader(self._handle.native)
        return self._by_process[os.getpid()]
