"""The schedule on which a kernel stores its mixtures."""

from mixcount.numerics.jit import jit_inline


@jit_inline
def should_store_draw(sweep: int, sweep_count: int, stored_count: int, requested_count: int) -> bool:
    """Return whether to store this sweep's mixture, so that `requested_count` are evenly spaced over the sweeps."""
    return (sweep + 1) * requested_count >= (stored_count + 1) * sweep_count
