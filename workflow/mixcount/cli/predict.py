"""`mixcount predict`, which assigns new rows to the groups of stored results."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from mixcount.cli.arguments import get_explicit_options
from mixcount.progress import show_spinner


def predict(
    results: Annotated[Path, Argument(metavar="RESULTS", help="A directory that `mixcount run` wrote.")],
    file: Annotated[Path, Argument(metavar="FILE", help="New rows, with the columns that were fitted.")],
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="Which dataset's groups, if there are several.")
    ] = None,
    k: Annotated[int | None, Option("--k", min=1, metavar="N", help="Use this many groups.")] = None,
    id: Annotated[
        str | None, Option(metavar="NAME", help="The column that labels the rows. Default: as fitted.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None,
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, if the file is ambiguous.")
    ] = None,
) -> None:
    """Assign new rows to the groups of stored results.

    Prints each row's id, p_1 to p_K, group and whether it is unusual, as CSV.
    """
    data_options = get_explicit_options(locals(), ("id", "sheet", "decimal"))

    from mixcount.api.loading import load
    from mixcount.errors import MixcountError
    from mixcount.storage.files import print_csv_chunks

    with show_spinner("Assigning the rows"):
        comparison = load(results, dataset)
        with warnings.catch_warnings(record=True) as notes:
            columns = comparison.tabulate_predictions(file, k, **data_options)
    for note in notes:
        print(f"Note: {note.message}", file=sys.stderr)
    if id is not None and next(iter(columns)).rstrip("_").casefold() != id.rstrip("_").casefold():
        raise MixcountError(f"{file} has no column {id!r}.")
    print_csv_chunks([columns], sys.stdout, "\n")
