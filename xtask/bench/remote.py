"""Requests, bytes and times on MinIO, through a proxy that counts and can delay each request."""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import socketserver
import statistics
import threading
import time
import urllib.parse
import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from engines import LARGE_FILES
from workloads import captions, scattered

DELAY = 0.030
MOST_MOVED_MEBIBYTES = 16


class Proxy(socketserver.ThreadingTCPServer):
    """A request is whatever a client sends after the server has spoken, or first."""

    daemon_threads = True

    def __init__(self, endpoint: str) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.target = ("127.0.0.1", urllib.parse.urlsplit(endpoint).port)
        self.delay = 0.0
        self.requests: list[None] = []
        self.received: list[int] = []
        self.sent: list[int] = []

    def finish_request(self, request: Any, client_address: Any) -> None:
        with socket.create_connection(self.target) as server:
            for end in (request, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answered = threading.Event()
            answered.set()
            threading.Thread(
                target=self.reply, args=(server, request, answered), daemon=True
            ).start()
            while data := request.recv(1 << 20):
                if answered.is_set():
                    answered.clear()
                    self.requests.append(None)
                    time.sleep(self.delay)
                self.sent.append(len(data))
                server.sendall(data)

    def reply(
        self, server: socket.socket, client: socket.socket, answered: threading.Event
    ) -> None:
        with contextlib.suppress(ConnectionError):
            while data := server.recv(1 << 20):
                answered.set()
                self.received.append(len(data))
                client.sendall(data)
        # Else the client would send its next request to a connection that the server has closed.
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)


def loaded(endpoint: str, data: pa.Table, table_options: dict[str, str]) -> tuple[Proxy, Any]:
    """A new table of `data`, and the proxy through which it is reached."""
    import rowsmith

    proxy = Proxy(endpoint)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    options = {
        "s3.access-key": "rowsmith",
        "s3.secret-key": "rowsmith-secret",
        "s3.endpoint": f"http://127.0.0.1:{proxy.server_address[1]}",
        "s3.metadata_endpoint": endpoint,
    }
    path = f"s3://tests/{uuid.uuid4()}"
    rowsmith.write(path, data, options=options | table_options)
    return proxy, rowsmith.open(path, options=options)


def one_row_costs(data: pa.Table) -> Iterator[str]:
    """Changes a row of a large file, and then one of the column file that this leaves."""
    endpoint = os.environ.get("ROWSMITH_S3_ENDPOINT")
    if endpoint is None:
        yield "update-1-s3: skipped, since MinIO is not installed"
        return
    yield "| One row on MinIO | Requests | MiB down | MiB up | Seconds |"
    yield "|---|---|---|---|---|"
    most = 0.0
    for copies in ("true", "false"):
        proxy, table = loaded(endpoint, data, LARGE_FILES | {"rowsmith.server-copy": copies})
        expected = data["caption"].combine_chunks()
        for change, row in (("first", data.num_rows // 3), ("second", data.num_rows // 2)):
            new = captions(1, row)
            proxy.requests, proxy.received, proxy.sent, start = [], [], [], time.perf_counter()
            table.update(pa.table({"_ROW_ID": [row], "caption": new}))
            seconds = time.perf_counter() - start
            down, up = sum(proxy.received) / 2**20, sum(proxy.sent) / 2**20
            figures = f"{len(proxy.requests)} | {down:.1f} | {up:.1f} | {seconds:.2f}"
            yield f"| {change} change, server-copy={copies} | {figures} |"
            if copies == "true":
                most = max(most, down, up)
            expected = pa.concat_arrays([expected[:row], new, expected[row + 1 :]])
        if not table.scan().to_arrow()["caption"].equals(pa.chunked_array([expected])):
            raise ValueError("update-1-s3 gave wrong rows")
    judged = "met" if most <= MOST_MOVED_MEBIBYTES else "MISSED"
    yield f"\nupdate-1-s3: {most:.1f} MiB each way at most; limit {MOST_MOVED_MEBIBYTES} {judged}"


def remote_costs(data: pa.Table, runs: int) -> Iterator[str]:
    endpoint = os.environ.get("ROWSMITH_S3_ENDPOINT")
    if endpoint is None:
        yield "s3: skipped, since MinIO is not installed"
        return
    proxy, table = loaded(endpoint, data, {})
    yield "| On MinIO | Requests | MiB down | MiB up | Seconds | With 30 ms a request |"
    yield "|---|---|---|---|---|---|"
    works: dict[str, Any] = {}
    for count in (100, 10_000):
        works[f"take-{count}"] = functools.partial(table.take, scattered(data, count))
    for count in (100, 10_000):
        rows = pa.table({"_ROW_ID": scattered(data, count), "caption": captions(count, 1)})
        works[f"update-{count}"] = functools.partial(table.update, rows)
    for name, work in works.items():
        medians = []
        for proxy.delay in (0.0, DELAY):
            times = []
            for _ in range(runs):
                proxy.requests, proxy.received, proxy.sent, start = [], [], [], time.perf_counter()
                work()
                times.append(time.perf_counter() - start)
            medians.append(f"{statistics.median(times):.2f}")
        moved = [f"{sum(sizes) / 2**20:.1f}" for sizes in (proxy.received, proxy.sent)]
        yield f"| {name} | {len(proxy.requests)} | {' | '.join(moved + medians)} |"
