"""Projection of multivariate rows onto two discriminant coordinates, for plotting."""

import numpy as np

from mixcount.report.figures.scale import ColumnScale

MAX_Z_SCORE = 5  # features are winsorized here wherever an outlier could dominate a covariance
IMPUTATION_RIDGE = 0.1


def build_features(
    values: np.ndarray, scales: list[ColumnScale], is_inlier: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Return standardized features (n, p) of `values` (n, d), with no NaN, and the column name of each feature.

    An angle becomes its cosine and sine, and a column of more than two categories is one-hot encoded.
    """
    feature_columns: list[np.ndarray] = []
    names: list[str] = []
    for x, scale in zip(values.T, scales, strict=True):
        if scale.period:
            radians = 2 * np.pi * x / scale.period
            encoded = [np.cos(radians), np.sin(radians)]
        elif len(scale.labels) > 2:
            encoded = [
                np.where(np.isnan(x), np.nan, x.round() == level) for level in range(len(scale.labels))
            ]
        else:
            encoded = [scale.to_positions(x)]
        feature_columns += encoded
        names += [scale.name] * len(encoded)
    features = np.column_stack(feature_columns)
    # Outliers would inflate the standard deviations.
    inliers = np.ma.masked_invalid(features[is_inlier] if is_inlier.any() else features)
    means, sds = inliers.mean(axis=0).filled(0), inliers.std(axis=0).filled(0)
    return _impute_missing((features - means) / np.where(sds > 0, sds, 1)), names


def _impute_missing(features: np.ndarray) -> np.ndarray:
    """Return standardized `features` (n, p) with each NaN replaced by its conditional mean under one normal.

    With the precision matrix P, x_missing = -P_mm^-1 P_mo x_observed. Imputing a group's mean instead would
    exaggerate the separation of the groups.
    """
    is_missing, features = np.isnan(features), np.nan_to_num(features)
    if is_missing.any():
        winsorized = features.clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        covariance = winsorized.T @ winsorized / len(features)
        precision = np.linalg.inv(covariance + IMPUTATION_RIDGE * np.eye(features.shape[1]))
        cross_terms = features @ precision
        for row in np.flatnonzero(is_missing.any(axis=1)):
            missing = np.flatnonzero(is_missing[row])
            missing_precision = precision[missing[:, None], missing]
            features[row, missing] = -np.linalg.solve(missing_precision, cross_terms[row, missing])
    return features


def compute_projection(features: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return a projection matrix (p, 2) for `features` (n, p), whose `groups` (n,) are 0 for outliers.

    Its columns are Fisher's linear discriminants. With fewer than three groups, the remaining columns are the
    principal components of the within-group covariance that the discriminants leave.
    """
    if groups.any():
        features, groups = features[groups > 0], groups[groups > 0]
    row_count, feature_count = features.shape
    unique_groups = np.unique(groups)
    means = np.array([features[groups == group].mean(axis=0) for group in unique_groups])
    residuals = features - means[np.searchsorted(unique_groups, groups)]
    within_covariance = residuals.T @ residuals / row_count
    identity = np.eye(feature_count)

    directions = np.empty((feature_count, 0))
    if len(unique_groups) > 1:
        # Without shrinkage, any partition of few rows in many dimensions would appear well separated.
        shrinkage = min(0.01 + feature_count / row_count, 1.0)
        mean_variance = np.trace(within_covariance) / feature_count or 1.0
        shrunk_covariance = (1 - shrinkage) * within_covariance + shrinkage * mean_variance * identity
        whitening = np.linalg.inv(np.linalg.cholesky(shrunk_covariance)).T
        # The group means are unweighted, so that a small group is separated too.
        _, _, right_vectors = np.linalg.svd((means - means.mean(axis=0)) @ whitening, full_matrices=False)
        directions = (whitening @ right_vectors.T)[:, : min(len(unique_groups) - 1, 2)]
    if directions.shape[1] < 2:
        basis, _ = np.linalg.qr(within_covariance @ directions)
        complement = identity - basis @ basis.T
        _, eigenvectors = np.linalg.eigh(complement @ within_covariance @ complement)
        directions = np.column_stack([directions, eigenvectors[:, ::-1], np.zeros(feature_count)])[:, :2]

    # The sign of each direction makes its largest covariance with a feature positive.
    loadings = features.T @ (features - features.mean(axis=0)) @ directions
    return directions * np.sign(loadings[abs(loadings).argmax(axis=0), [0, 1]])
