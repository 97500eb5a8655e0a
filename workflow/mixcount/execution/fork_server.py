"""A process that imports the library once, and forks each worker from that state.

The imports take about a second, and a fork a few milliseconds. The fork server of `multiprocessing` would also run the
user's script again in each worker. This module imports little, so that a command can start the server before its own
imports.
"""

import os
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import IntEnum
from typing import Self

from mixcount.errors import MixcountError
from mixcount.processes import (
    FIT_ENVIRONMENT,
    build_module_command,
    start_supervised_process,
    start_watchdog,
)

RESPONSE_TIMEOUT_SECONDS = 300.0  # the first response waits for the server's imports
_MESSAGE = struct.Struct("ii")


class _Request(IntEnum):
    FORK = 0  # (process group ID, with a file descriptor) -> (PID, 0)
    POLL = 1  # PID -> (the PID if it has exited and else 0, its wait status)
    KILL = 2  # PID -> (PID, its wait status)


class ForkServer:
    """The client of a server process that starts immediately, and is killed at the end of the `with` block."""

    def __init__(self) -> None:
        self._socket, server_socket = socket.socketpair()
        with ExitStack() as stack, server_socket:
            stack.enter_context(self._socket).settimeout(RESPONSE_TIMEOUT_SECONDS)
            stack.enter_context(
                start_supervised_process(
                    [*build_module_command("mixcount.execution.worker_process"), str(server_socket.fileno())],
                    pass_fds=[server_socket.fileno()],
                    env=os.environ | FIT_ENVIRONMENT,
                    stdout=subprocess.DEVNULL,
                )
            )
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def fork_worker(self, file_descriptor: int) -> Iterator[int]:
        """Yield the PID of a new worker that owns a copy of `file_descriptor`.

        It and its descendants are killed when the block ends or this process dies.
        """
        with start_watchdog() as group_id:
            pid, _ = self._send_request(_Request.FORK, group_id, file_descriptor)
            try:
                yield pid
            finally:
                with suppress(MixcountError):  # if the server has died, the watchdog kills the worker
                    self._send_request(_Request.KILL, pid)

    def poll_exit_code(self, pid: int) -> int | None:
        """Return the exit code of worker `pid`, as in `Popen.poll`."""
        has_exited, status = self._send_request(_Request.POLL, pid)
        return os.waitstatus_to_exitcode(status) if has_exited else None

    def _send_request(self, request: _Request, argument: int, *file_descriptors: int) -> tuple[int, int]:
        try:
            socket.send_fds(self._socket, [_MESSAGE.pack(request, argument)], file_descriptors)
            return _MESSAGE.unpack(self._socket.recv(_MESSAGE.size))
        except OSError, struct.error:
            raise MixcountError(
                "The process that starts the workers has exited or does not respond: run the command again."
            ) from None


def serve_fork_requests(client: socket.socket) -> int:
    """Answer the requests of a `ForkServer`. Return only in a new worker, with the file descriptor that it owns."""
    statuses: dict[int, int] = {}  # of the workers that `POLL` has reaped, whose PIDs may be reused
    while True:
        message, file_descriptors, *_ = socket.recv_fds(client, _MESSAGE.size, 1)
        if not message:
            os._exit(0)
        request, argument = _MESSAGE.unpack(message)
        if request == _Request.FORK:
            if not (pid := os.fork()):
                client.close()
                return file_descriptors[0]
            os.close(file_descriptors[0])
            os.setpgid(pid, argument)
            response = pid, 0
        elif argument in statuses:
            response = argument, statuses.pop(argument) if request == _Request.KILL else statuses[argument]
        elif request == _Request.KILL:
            os.kill(argument, signal.SIGKILL)
            response = os.waitpid(argument, 0)
        elif (response := os.waitpid(argument, os.WNOHANG))[0]:
            statuses[argument] = response[1]
        client.sendall(_MESSAGE.pack(*response))
