"""Estimates, intervals and summaries that are derived from any backend's fit.

Array shapes use S for mixtures (posterior draws or replicates), C for components, K for groups, m for rows,
d for columns, L for the levels of --share-by and B for replicates. On an axis of K + 1, index 0 is outliers.
"""
