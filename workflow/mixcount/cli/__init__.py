"""The entry point of the `mixcount` command."""

import gc
import os
import sys
from contextlib import nullcontext

from mixcount.errors import MixcountError
from mixcount.execution.fork_server import ForkServer
from mixcount.processes import NO_PLUGIN_ENVIRONMENT, raise_gc_threshold, require_posix, set_stdout_utf8

COMMANDS_WITH_FORK_SERVER = ("run", "fit", "report")


def main() -> None:
    """Run a command. A `MixcountError` or `OSError` is printed as one line, without a traceback.

    The fork server starts first, so that it imports on one core while the command does on another. The command gets it
    as `Context.obj`.
    """
    raise_gc_threshold()
    set_stdout_utf8()
    os.environ.update(NO_PLUGIN_ENVIRONMENT)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads would spin on the workers' cores
    command_name = sys.argv[1] if len(sys.argv) > 1 else None
    try:
        require_posix()
        with ForkServer() if command_name in COMMANDS_WITH_FORK_SERVER else nullcontext() as server:
            from mixcount.cli.application import app

            app(prog_name="mixcount", obj=server)
    except (MixcountError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # skips the garbage collection at exit, which takes about 0.2 s
