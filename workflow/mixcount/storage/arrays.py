"""Serialization of a fit's draws, mixtures and groupings."""

import json
import math
from pathlib import Path

import numpy as np

from mixcount.interface.observations import Scaling
from mixcount.interface.rawfit import Mixtures
from mixcount.model.mixture import Grouping, Mixture
from mixcount.storage.files import write_atomically
from mixcount.storage.migrations import FORMAT, Document, migrate


def read_arrays(file: Path) -> Document:
    """Return all arrays of a .npz file, by name."""
    with np.load(file) as archive:
        return dict(archive)


def save_draws(draws: dict[str, np.ndarray], file: Path) -> None:
    """Write arrays of shape (chains, draws) as the `posterior` group of a NetCDF file that ArviZ opens."""
    import h5netcdf

    chain_count, draw_count = draws["K"].shape
    axis_sizes = {"chain": chain_count, "draw": draw_count}
    with write_atomically(file) as temporary, h5netcdf.File(temporary, "w") as root:
        group = root.create_group("posterior")
        group.attrs["inference_library"] = "mixcount"
        group.attrs["format"] = FORMAT
        group.dimensions = axis_sizes
        variables = [(axis, [axis], np.arange(size)) for axis, size in axis_sizes.items()]
        variables += [(name.replace("/", "_"), ["chain", "draw"], values) for name, values in draws.items()]
        for name, dimensions, values in variables:
            group.create_variable(
                name, dimensions, data=values, compression="gzip", compression_opts=1, shuffle=True
            )


def load_draws(file: Path) -> dict[str, np.ndarray]:
    """Return the arrays (chains, draws) that `save_draws` wrote, by name."""
    import h5netcdf

    with h5netcdf.File(file, "r") as root:
        group = root["posterior"]
        draws = {name: values[...] for name, values in group.variables.items() if values.ndim == 2}
        document = migrate("draws", dict(group.attrs) | draws)
    return {name: values for name, values in document.items() if np.ndim(values) == 2}


def save_mixture(mixture: Mixture, scaling: Scaling | None, file: Path) -> None:
    """Write mixtures as .npz. Given a `scaling`, write them as normal `Mixtures` with that scaling."""
    arrays = mixture.to_arrays() if scaling is None else vars(Mixtures.of_general(mixture)) | vars(scaling)
    layout = "general" if scaling is None else "normal"
    with write_atomically(file) as temporary:
        np.savez_compressed(temporary, format=FORMAT, layout=layout, **arrays)


def load_mixture(file: Path) -> tuple[Mixture, Scaling | None]:
    """Return the mixtures and the scaling that `save_mixture` wrote."""
    stored = migrate("mixtures", read_arrays(file))
    if stored["layout"] == "general":
        return Mixture.from_arrays(stored["settings"], stored["weights"], stored["parameters"]), None
    cofactors = tuple(map(float, stored.get("cofactors", ())))
    scaling = Scaling(stored["centre"], stored["scale"], bool(stored["log"]), cofactors)
    return Mixtures(stored["weights"], stored["means"], stored["covariances"]).general(scaling), scaling


def save_groupings(groupings: dict[int, Grouping], file: Path) -> None:
    """Write groupings as .npz: all settings in one JSON array and all numbers in another.

    Each member of an archive has a fixed cost to write and to read, so there are only two.
    """
    settings, numbers = [], []
    for grouping in groupings.values():
        arrays = grouping.mixture.to_arrays()
        settings.append(
            {
                "mixture": str(arrays["settings"]),
                "groups": grouping.groups,
                "notes": grouping.notes,
                "stabilities": grouping.stabilities,
                "shape": arrays["parameters"].shape,
            }
        )
        numbers += [arrays["weights"].ravel(), arrays["parameters"].ravel()]
    encoded = np.array(json.dumps(settings).encode())
    with write_atomically(file) as temporary:
        np.savez(temporary, format=FORMAT, settings=encoded, numbers=np.concatenate(numbers))


def load_groupings(file: Path) -> dict[int, Grouping]:
    """Return the groupings that `save_groupings` wrote, by number of groups."""
    arrays = read_arrays(file)
    stored = migrate("groupings", arrays | {"settings": json.loads(arrays["settings"].item())})
    remaining = stored["numbers"]
    groupings = {}
    for entry in stored["settings"]:
        weights, remaining = np.split(remaining, [len(entry["groups"])])
        parameters, remaining = np.split(remaining, [math.prod(entry["shape"])])
        mixture = Mixture.from_arrays(entry["mixture"], weights[None], parameters.reshape(entry["shape"]))
        groupings[max(entry["groups"])] = Grouping(
            mixture, tuple(entry["groups"]), tuple(entry["notes"]), tuple(entry.get("stabilities", ()))
        )
    return groupings
