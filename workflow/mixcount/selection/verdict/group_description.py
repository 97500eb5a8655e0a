"""The verdict's sentences on how the groups were modeled."""

from mixcount.formatting import format_count, format_list
from mixcount.interface.criteria import ModelSelectionSummary, SelectedModelSummary
from mixcount.storage.schema import DatasetRecord


def describe_groups(model: SelectedModelSummary, k: int, n: int) -> str:
    """Return a sentence on the point masses, the distribution and the outliers of `k` groups in `n` observations."""
    if model.point_masses:
        point_masses = format_list(
            "the exact zeros" if value == 0 else f"the values at {value:.10g}" for value in model.point_masses
        )
        subject = "One group is" if len(model.point_masses) == 1 else "Some groups are"
        others = "the other is" if k - len(model.point_masses) == 1 else "the others are"
        opening = f"{subject} {point_masses}, and {others}"
    else:
        opening = "It is" if k == 1 else "The groups are"
    predicate = f"modelled as {model.display_name}"
    if _has_merged_components(model, k):
        predicate = f"merged from a {model.components}-component mixture ({model.display_name})"
    return f"{opening} {predicate}{_describe_unassigned_rows(model, n)}."


def _has_merged_components(model: SelectedModelSummary, k: int) -> bool:
    return model.components + len(model.point_masses) > k


def _describe_unassigned_rows(model: SelectedModelSummary, n: int) -> str:
    """Return a clause on the outliers and the uniform noise, or "" if there are none."""
    row_count = round(model.unassigned_count)
    if not row_count:
        return ""
    if model.outliers:
        values = format_list(f"{value:.10g}" for value in model.outliers)
        if row_count == model.outlier_row_count:
            return (
                f", with {'an outlier' if row_count == 1 else f'{row_count:,} outliers'} set aside: {values}"
            )
        return f", with about {row_count:,} rows set aside as outliers or uniform noise, among them {values}"
    if row_count < max(10, n / 50):
        return f", with about {format_count(row_count, 'outlier')} set aside"
    return f", with a uniform noise component for {row_count / n:.0%} of the rows"


def describe_component_count(summary: ModelSelectionSummary, k: int) -> str | None:
    """Return a sentence on the number of normal components, and on why it differs from the `k` groups."""
    model, normal_k = summary.selected_models[k], summary.normal_k
    is_merged = _has_merged_components(model, k)
    if normal_k is None or normal_k == k:
        if is_merged:
            return f"The best fit has {format_count(model.components, 'component')}; those of one mode are one group."
        if normal_k:
            return f"A mixture of normals needs {format_count(k, 'component')} too."
        return None
    causes = {
        "a non-normal group needs several": not model.normal,
        "components that form one mode are one group": is_merged,
        "outliers and uniform noise need separate components": model.unassigned_count >= 0.5,
    }
    reasons = [cause for cause, applies in causes.items() if applies and normal_k > k]
    if model.point_masses:
        reasons.append("the point mass is counted separately")
    reason = format_list(
        reasons or ["BIC penalizes an extra component differently from the calibrated model"]
    )
    # `ModelSearch.select_normal_k` stops at this K.
    qualifier = "at least " if normal_k >= 3 * model.components + 3 else ""
    return (
        f"A mixture of normals needs {qualifier}{format_count(normal_k, 'component')} by BIC, "
        f"as {reason}. To count those, use --distribution normal."
    )


def describe_assumptions(dataset: DatasetRecord) -> str | None:
    """Return the assumption about missing values, if `dataset` has any."""
    if "missing" not in dataset.features:
        return None
    return "Rows with missing values were kept, which assumes that those values are missing at random."
