"""Dispatches tasks, a few at a time, and stops at the first failure."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import ray

from rowsmith.errors import InvalidInputError, RowsmithError

RESTARTS = 3
_OF_CALLS = {"retry_exceptions"}
"""The remote arguments that an actor takes with each call, and not when it starts."""


class TaskFailedError(RowsmithError, RuntimeError):
    """A task raised an error that is not Rowsmith's, or its worker or result was lost."""


class Finished(NamedTuple):
    number: int
    value: Any
    parts: list[Any]
    """References to the further results, which stay in the cluster."""


def _guarded(function: Callable[..., Any], parts: int, *args: Any) -> Any:
    try:
        return function(*args)
    except RowsmithError as error:
        # As a value it keeps its type and fields, and Ray does not try again.
        return (error, *[None] * parts) if parts else error


class _Resident:
    def run(self, function: Callable[..., Any], parts: int, *args: Any) -> Any:
        return _guarded(function, parts, *args)


class Workers:
    """Ray tasks or, where something is set up once per worker, actors."""

    def __init__(
        self,
        remote_args: Mapping[str, Any] | None,
        concurrency: int | None = None,
        are_resident: bool = False,
    ) -> None:
        if concurrency is not None and concurrency < 1:
            raise InvalidInputError("`concurrency` must be at least 1")
        if not ray.is_initialized():
            ray.init()
        self._remote_args = {"num_cpus": 1, **(remote_args or {})}
        self.slots = concurrency or self._fitting()
        self._in_flight = self.slots if concurrency or are_resident else 2 * self.slots
        self._are_resident = are_resident
        self._idle: collections.deque[Any] = collections.deque()
        self._task = ray.remote(_guarded)

    def each(
        self, function: Callable[..., Any], arguments: Iterable[Sequence[Any]], parts: int = 0
    ) -> Iterator[Finished]:
        """The calls as they finish. After a failure, it waits for those it has sent, and raises."""
        waiting, failures = enumerate(arguments), list[Exception]()
        sent: dict[Any, tuple[int, list[Any], Any]] = {}
        while True:
            try:
                while not failures and len(sent) < self._in_flight:
                    number, args = next(waiting)
                    actor, (first, *rest) = self._send(function, parts, args)
                    sent[first] = number, rest, actor
            except StopIteration:
                pass
            except Exception as error:
                failures.append(error)
            if not sent:
                break
            (done,), _ = ray.wait(list(sent))
            number, rest, actor = sent.pop(done)
            self._idle.extend([actor] if actor else [])
            value = _outcome(done)
            failures += [value] if isinstance(value, Exception) else []
            if not isinstance(value, Exception):
                yield Finished(number, value, rest)
        if failures and isinstance(failures[0], RowsmithError):
            raise failures[0]
        if failures:
            raise TaskFailedError(f"a task failed: {failures[0]}") from failures[0]

    def all(
        self, function: Callable[..., Any], arguments: Iterable[Sequence[Any]], parts: int = 0
    ) -> list[Finished]:
        """The same, in the order of `arguments`."""
        return sorted(self.each(function, arguments, parts), key=lambda done: done.number)

    def close(self) -> None:
        while self._idle:
            ray.kill(self._idle.pop())

    def _send(self, function: Callable[..., Any], parts: int, args: Sequence[Any]) -> Any:
        actor = (self._idle.pop() if self._idle else self._start()) if self._are_resident else None
        method = actor.run if actor else self._task
        given = self._remote_args
        if actor:
            given = {name: given[name] for name in given.keys() & _OF_CALLS}
        options = {"num_returns": 1 + parts, **given}
        references = method.options(**options).remote(function, parts, *args)
        return actor, references if parts else [references]

    def _start(self) -> Any:
        lasting = {"max_restarts": RESTARTS, "max_task_retries": RESTARTS}
        given = {name: value for name, value in self._remote_args.items() if name not in _OF_CALLS}
        # An actor has its own names for a task's retries, and is never replaced after some calls.
        given.pop("max_calls", None)
        if "max_retries" in given:
            lasting = dict.fromkeys(lasting, given.pop("max_retries"))
        return ray.remote(_Resident).options(**lasting | given).remote()

    def _fitting(self) -> int:
        """How many workers the cluster has room for."""
        given, have = self._remote_args, ray.cluster_resources()
        wanted = {
            "CPU": given["num_cpus"],
            "GPU": given.get("num_gpus"),
            **given.get("resources", {}),
        }
        counts = [have.get(name, 0) // each for name, each in wanted.items() if each]
        return max(1, int(min(counts, default=have.get("CPU", 1))))


def _outcome(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except Exception as error:
        return error
