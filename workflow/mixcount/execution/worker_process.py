"""The code of the fork server and its workers: `python -m mixcount.execution.worker_process FILE_DESCRIPTOR`."""

import gc
import os
import socket
import sys
import traceback
from functools import partial
from importlib import import_module, util
from multiprocessing.connection import Connection
from types import ModuleType
from typing import NoReturn

from mixcount import progress
from mixcount.execution.fork_server import serve_fork_requests
from mixcount.processes import raise_gc_threshold

# The server imports what every fit needs. A worker imports what later jobs need once it has been idle for a while.
SERVER_MODULES = (
    "mixcount.backends.fitting",
    "mixcount.execution.fit_job",
    "mixcount.postprocessing.mixture_summarizer",
    "mixcount.storage.arrays",
    "mixcount.storage.datasets",
    "numba.np.arrayobj",  # cached kernels refer to it
)
# SciPy reads every attribute of numpy, which would import these.
LAZY_NUMPY_MODULES = ("f2py", "testing")
IDLE_MODULES = (
    "mixcount.execution.evaluation",
    "mixcount.execution.report_job",
    "jinja2",
    "mixcount.report.writer",
)
IDLE_SECONDS = 0.02


def prepare_server() -> None:
    """Do the work that every worker would repeat. Garbage collection then skips its objects, so pages stay shared."""
    gc.disable()
    for name in LAZY_NUMPY_MODULES:
        setattr(import_module("numpy"), name, _import_lazily(f"numpy.{name}"))
    for name in SERVER_MODULES:
        import_module(name)

    from numba.core.registry import cpu_target
    from numba.core.runtime import rtsys

    from mixcount.backends.loading import get_installed_version

    rtsys.initialize(cpu_target.target_context)
    for name in ("mixcount", "numpy"):
        get_installed_version(name)
    gc.freeze()
    raise_gc_threshold()
    gc.enable()


def _import_lazily(name: str) -> ModuleType:
    """Return module `name`, whose code runs when one of its attributes is first read."""
    spec = util.find_spec(name)
    assert spec and spec.loader
    spec.loader = util.LazyLoader(spec.loader)
    module = sys.modules[name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def serve_jobs(connection: Connection) -> NoReturn:
    """Run the jobs that arrive on `connection`. Exit without cleanup, since a job may have left threads running."""
    from mixcount.numerics.compile_events import wrap_compilation

    def send_message(message_type: str, value: object) -> None:
        connection.send((message_type, value))

    os.set_inheritable(connection.fileno(), False)
    progress.add_activity_listener(partial(send_message, "activity"))
    idle_modules = list(IDLE_MODULES)
    try:
        while True:
            job, cores, working_directory = connection.recv()
            os.chdir(working_directory)
            job.log.parent.mkdir(parents=True, exist_ok=True)
            job.log.unlink(missing_ok=True)  # it may be a symbolic link, or a hard link to an archived log
            with job.log.open("ab") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            send_message("started", job.timeout or float("inf"))
            with wrap_compilation(progress.track_compilation):
                result = job.run(cores, partial(send_message, "shorten_timeout"))
            send_message("done", result)
            if idle_modules and not connection.poll(IDLE_SECONDS):
                while idle_modules and not connection.poll():
                    import_module(idle_modules.pop(0))
    except EOFError:
        pass
    except BaseException:
        traceback.print_exc()
    os._exit(1)


if __name__ == "__main__":
    prepare_server()
    serve_jobs(Connection(serve_fork_requests(socket.socket(fileno=int(sys.argv[1])))))
