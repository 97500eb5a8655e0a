"""The files in figures/: SVG of every figure, and PDF and PNG of the main ones."""

from collections.abc import Callable, Iterable
from pathlib import Path

from mixcount.report.figures.figure import Figure, Panel, format_signature
from mixcount.storage.files import write_atomically

EXPORT_FORMATS = ("pdf", "png")

type ExportFunction = Callable[[Path, list[Panel]], None]


def write_figures(
    figures: Iterable[tuple[str, Figure, bool]], directory: Path, export: ExportFunction
) -> None:
    """Write each (file stem, figure, whether to `export` it), and delete the other generated files in `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    stale_paths = {
        path
        for file_format in ("svg", *EXPORT_FORMATS)
        for path in directory.glob(f"*.{file_format}")
        if _has_signature(path)
    }
    for stem, figure, is_exported in figures:
        if not figure.panels:
            continue
        _write_bytes(figure.to_svg(f"{stem}.svg").encode(), directory / f"{stem}.svg")
        stale_paths.discard(directory / f"{stem}.svg")
        if is_exported:
            export(directory / stem, figure.panels)
            stale_paths -= {directory / f"{stem}.{file_format}" for file_format in EXPORT_FORMATS}
    for path in stale_paths:
        path.unlink(missing_ok=True)


def write_exports(path: Path, panels: list[Panel]) -> None:
    """Write `panels` in each of `EXPORT_FORMATS`, to `path` with that suffix."""
    from mixcount.report.figures.export import export_panels

    signatures = {
        file_format: format_signature(f"{path.name}.{file_format}") for file_format in EXPORT_FORMATS
    }
    for file_format, content in export_panels(panels, signatures).items():
        _write_bytes(content, path.with_name(f"{path.name}.{file_format}"))


def _write_bytes(content: bytes, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def _has_signature(path: Path) -> bool:
    """Return whether mixcount generated the file `path` under its current name."""
    return path.is_file() and format_signature(path.name).encode() in path.read_bytes()
