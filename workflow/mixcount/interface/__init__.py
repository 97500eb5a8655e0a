"""The public interface for backends.

A backend is a module with `ABOUT`, a function `fit(data, options, run)` and, if it has options, a class
`Options`. It imports large dependencies inside `fit`, so that listing the backends stays fast.
"""

from mixcount.errors import SkippedError, UnavailableError
from mixcount.interface.declaration import About, BaseOptions, CrossCheck, SamplerOptions, Times
from mixcount.interface.observations import Observations
from mixcount.interface.rawfit import Mixtures, RawFit
from mixcount.interface.run import Run

__all__ = [
    "About",
    "BaseOptions",
    "CrossCheck",
    "Mixtures",
    "Observations",
    "RawFit",
    "Run",
    "SamplerOptions",
    "SkippedError",
    "Times",
    "UnavailableError",
]
