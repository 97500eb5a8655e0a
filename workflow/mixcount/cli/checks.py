"""The subprocess of `mixcount check-backend`, which isolates a crash of the backend."""

import sys

from mixcount.backends.conformance import check_backend
from mixcount.errors import MixcountError


def run_checks(name: str, cores: int) -> int:
    """Print the result of each check as it completes, and return the exit code."""
    failure_count = 0
    for check in check_backend(name, cores):
        print(f"{'pass' if check.passed else 'FAIL'}  {check.name}: {check.explanation}", flush=True)
        failure_count += not check.passed
    print(
        f"{name} did not pass {failure_count} of the checks."
        if failure_count
        else f"{name} passed every check."
    )
    return int(failure_count > 0)


if __name__ == "__main__":
    try:
        sys.exit(run_checks(sys.argv[1], int(sys.argv[2])))
    except MixcountError as error:
        sys.exit(f"Error: {error}")
