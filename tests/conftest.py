"""The settings of the test processes, and the distribution of the tests over pytest-xdist's workers."""

import os
import re

from xdist.scheduler import LoadFileScheduling

from mixcount.processes import SINGLE_THREAD_ENVIRONMENT, raise_gc_threshold

SAMPLER_TEST_FILE = re.compile(r"/test_(collapsed|conditional|mcmc|mfm|pymc|reversible_jump|stick_breaking)")

# Each worker has one core. This must precede the import of NumPy.
os.environ.update(SINGLE_THREAD_ENVIRONMENT)
raise_gc_threshold()


class KernelScheduling(LoadFileScheduling):
    """Gives each file to one worker, so that its fixtures are built once, and all sampler files to the same worker.

    That worker compiles the samplers' kernels while the others compile those of `em`.
    """

    def _split_scope(self, nodeid):
        file = super()._split_scope(nodeid)
        return "samplers" if SAMPLER_TEST_FILE.search(file) else file


def pytest_xdist_make_scheduler(config, log):
    return KernelScheduling(config, log)
