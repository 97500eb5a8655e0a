"""The terminal summary of one dataset: the page's headline and tables as plain text."""

from mixcount.formatting import format_level, sanitize_text
from mixcount.report import tables, text
from mixcount.report.structure import list_structural_sections
from mixcount.report.views import DatasetView

MAX_TABLE_ROWS = 20  # a longer table of cut-offs or shares would scroll the headline off the screen


def format_terminal_summary(view: DatasetView) -> str:
    """Return the headline, the group table, and any tables of cut-offs and of shares by level."""
    lines = [f"{view.dataset.name} (n = {view.dataset.n:,}): {view.headline}", *text.list_notices(view)]
    if view.verdict.k and view.dataset.distribution == "auto":
        lines.append("To assume another distribution for the groups, use --distribution NAME.")
    sections = ["\n".join(map(sanitize_text, lines))]
    if mixture := view.grouped_mixture:
        sections.append(tables.build_group_table(mixture).to_text())
        for table in (tables.build_cutoff_table(mixture), tables.build_share_table(mixture)):
            if table and len(table.rows) <= MAX_TABLE_ROWS:
                sections.append(table.to_text())
        sections += [
            f"{section.table.to_text()}\n  {sanitize_text(section.text)}"
            for section in list_structural_sections(mixture)
            if len(section.table.rows) <= MAX_TABLE_ROWS
        ]
        if mixture.groups[0].size.low is not None:
            sections[-1] += f"\n  Ranges are {format_level(view.dataset.confidence)} intervals."
        sections[-1] += "".join(f"\n  {sanitize_text(note)}" for note in mixture.estimate_notes)
    return "\n\n".join(sections)
