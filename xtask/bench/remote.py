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

from workloads import captions, scattered

DELAY = 0.030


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
        while data := server.recv(1 << 20):
            answered.set()
            self.received.append(len(data))
            client.sendall(data)
        # Else the client would send its next request to a connection that the server has closed.
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)


def remote_costs(data: pa.Table, runs: int) -> Iterator[str]:
    import rowsmith

    endpoint = os.environ.get("ROWSMITH_S3_ENDPOINT")
    if endpoint is None:
        yield "s3: skipped, since MinIO is not installed"
        return
    proxy = Proxy(endpoint)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    keys = {"s3.access-key": "rowsmith", "s3.secret-key": "rowsmith-secret"}
    options = keys | {"s3.endpoint": f"http://127.0.0.1:{proxy.server_address[1]}"}
    path = f"s3://tests/{uuid.uuid4()}"
    rowsmith.write(path, data, options=options)
    table = rowsmith.open(path, options=options)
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
