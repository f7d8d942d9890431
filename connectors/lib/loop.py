"""The process's one event loop for talking to servers, and its way back to the database."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent import futures
from typing import Any, TypeVar

import uvloop
from django.db import close_old_connections

T = TypeVar("T")
logger = logging.getLogger(__name__)

BULKY = 2**16  # Bytes.
_starting = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
_unfinished: dict[futures.Future[Any], bool] = {}  # Whether each must finish.
_database_threads = futures.ThreadPoolExecutor(4, "database")
_slow_threads = futures.ThreadPoolExecutor(4, "slow")
_bulky_thread = futures.ThreadPoolExecutor(1, "bulky")
_rested_at = 0.0
_heavy_threads = futures.ThreadPoolExecutor(8, "heavy")  # Some may be waiting for S3.


def run(work: Coroutine[Any, Any, T]) -> T:
    """Do the work on the loop and wait for it."""
    return asyncio.run_coroutine_threadsafe(work, _running_loop()).result()


def spawn(work: Coroutine[Any, Any, T], *, must_finish: bool = False) -> futures.Future[T]:
    """Start the work on the loop. No thread waits for it."""
    future = asyncio.run_coroutine_threadsafe(work, _running_loop())
    _unfinished[future] = must_finish
    future.add_done_callback(_finished)
    return future


def drain() -> None:
    """Wait for the work that must finish, which has a time limit of its own. Cancel the rest."""
    unfinished = _unfinished.copy()
    futures.wait([future for future, must_finish in unfinished.items() if must_finish])
    for future in unfinished:
        future.cancel()


async def in_thread(
    work: Callable[..., T], *arguments: Any, slow: bool = False, bulky: bool = False
) -> T:
    """Do database work from any event loop, and give the connection back afterwards.

    `slow` work may wait for the network or a large file, and is kept from delaying the rest.
    `bulky` work is done one at a time, which leaves the rest their turns.
    """

    def job() -> T:
        try:
            return work(*arguments)
        finally:
            close_old_connections()

    run_in = asyncio.get_running_loop().run_in_executor
    if bulky:
        return await run_in(_bulky_thread, _after_a_rest, job)
    return await run_in(_slow_threads if slow else _database_threads, job)


def _after_a_rest(job: Callable[[], T]) -> T:
    """Reading and writing JSON hold the interpreter's lock, so other threads need a gap."""
    global _rested_at
    time.sleep(max(0, _rested_at - time.monotonic()))
    began = time.thread_time()
    try:
        return job()
    finally:
        _rested_at = time.monotonic() + (time.thread_time() - began) / 2


def _running_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _starting:
        if _loop is None:
            _loop = uvloop.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="connectors", daemon=True).start()
        return _loop


def _finished(future: futures.Future[Any]) -> None:
    del _unfinished[future]
    if not future.cancelled() and (error := future.exception()):
        logger.error("Background work failed", exc_info=error)


async def sized(size: int, work: Callable[..., T], *arguments: Any) -> T:
    """Do work that grows with `size` bytes. If it is large, other calls go on meanwhile."""
    if size <= BULKY:
        return work(*arguments)
    return await heavy(work, *arguments)


async def heavy(work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_heavy_threads, work, *arguments)
