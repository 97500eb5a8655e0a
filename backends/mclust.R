# EM and BIC with mclust: its stock call, and a multistart search. mclust.py loads this file.
# x is always an n by d matrix. A fit is the result of mclust::me(), plus its `bic`.

SUBSAMPLE_SIZE <- 2000 # rows on which initializations are compared; half as many with several columns
K_MARGIN <- 3 # values of K that are tried beyond the best one
BIC_MARGIN <- 10 # fits within this much BIC of the best are run to convergence

# ---- Stock mclust ----

run_stock_mclust <- function(x, seed) {
  set.seed(seed)
  result <- Mclust(x, verbose = FALSE)
  if (is.null(result)) stop("no model could be fitted")
  result
}

# Mclust() returns every BIC but only one mixture, so the best model at each K is refitted.
export_stock_fits <- function(result) {
  table <- result$BIC
  fits <- list()
  for (k in seq_len(nrow(table))) {
    for (model in names(which(is.finite(table[k, ])))) {
      parameters <- if (model == names(which.max(table[k, ]))) {
        summary(table, result$data, G = k, modelNames = model)$parameters
      }
      fits <- c(fits, list(export_fit(list(modelName = model, G = k, bic = table[k, model], parameters = parameters))))
    }
  }
  fits
}

# Return a fit as a list of atomic vectors, for Python.
export_fit <- function(fit, is_valid = TRUE) {
  p <- fit$parameters
  sigma <- if (length(p$pro)) get_covariances(p)
  numbers <- list(fit$G, fit$bic, is_valid, p$pro, p$mean, sigma)
  c(list(fit$modelName), lapply(numbers, as.double))
}

# Return the d by d by K array of covariances.
get_covariances <- function(parameters) {
  v <- parameters$variance
  array(if (v$d == 1) v$sigmasq else v$sigma, c(v$d, v$d, length(parameters$pro)))
}

# ---- One run of EM ----

# Return the fit after at most `max_iterations` of EM from the responsibilities z, or NULL if EM fails.
# With mclust's default tolerance, 1e-5, EM stops before it finds rare groups.
run_em <- function(x, model, z, max_iterations) {
  if (is.null(z)) return(NULL)
  control <- list(eps = .Machine$double.eps, tol = c(1e-8, 1e-6), itmax = c(max_iterations, 5L), equalPro = FALSE)
  em_function <- getExportedValue("mclust", paste0("me", model))
  fit <- tryCatch(em_function(x, z, control = control, warn = FALSE), error = function(e) NULL)
  if (!isTRUE(is.finite(fit$loglik)) || anyNA(fit$z)) return(NULL)
  fit$bic <- 2 * fit$loglik - log(nrow(x)) * nMclustParams(model, ncol(x), ncol(z))
  fit
}

# Return a fit's n by K responsibilities for the rows of x, even if it was fitted to a subsample.
get_responsibilities <- function(x, fit) {
  if (is.null(fit) || NROW(fit$z) == nrow(x)) return(fit$z)
  estep(x, fit$modelName, fit$parameters, warn = FALSE)$z
}

# Return FALSE for a degenerate fit. A mixture's likelihood is unbounded, so the best of many starts often is one.
is_valid_fit <- function(fit, step) {
  k <- fit$G
  if (k == 1) return(TRUE)
  sigma <- get_covariances(fit$parameters)
  sizes <- fit$parameters$pro * fit$n
  has_empty_component <- any(tabulate(max.col(fit$z, "first"), k) == 0)
  has_collapsed_variance <- any(apply(sigma, 3, function(s) diag(s) < (step / 2)^2))
  if (has_empty_component || has_collapsed_variance) return(FALSE)
  if (fit$modelName %in% c("E", "EII", "EEI", "EEE")) return(TRUE) # a shared covariance cannot collapse
  means <- matrix(fit$parameters$mean, fit$d)
  small <- which(sizes < 5 * (fit$d + 1))
  all(sizes >= fit$d + 1.5) && !any(vapply(small, is_spurious_component, TRUE, means, sigma))
}

# Return whether component j lies within 3 sd of another one that is over 5 times as wide in some direction.
is_spurious_component <- function(j, means, sigma) {
  precision <- solve(sigma[, , j], tol = 0)
  for (i in seq_len(ncol(means))[-j]) {
    difference <- means[, j] - means[, i]
    inside <- sum(difference * solve(sigma[, , i], difference, tol = 0)) < qchisq(0.9973, length(difference))
    if (inside && max(Mod(eigen(precision %*% sigma[, , i], FALSE, TRUE)$values)) > 5^2) return(TRUE)
  }
  FALSE
}

# ---- Initializations: each is an n by K matrix of responsibilities ----

encode_one_hot <- function(labels, k) diag(k)[labels, , drop = FALSE]

# Assign each row to the nearest of k centers, which are drawn by k-means++ seeding.
initialize_kmeans_plus_plus <- function(x, k) {
  columns <- t(x)
  labels <- rep(1L, nrow(x))
  min_distance <- colSums((columns - x[sample.int(nrow(x), 1), ])^2)
  for (j in seq_len(k)[-1]) {
    cumulative_distance <- cumsum(min_distance)
    distance <- colSums((columns - x[which.max(cumulative_distance >= runif(1) * cumulative_distance[nrow(x)]), ])^2)
    labels[distance < min_distance] <- j
    min_distance <- pmin.int(min_distance, distance)
  }
  encode_one_hot(labels, k)
}

# Return one initialization for each component of a fit, with that component split along its principal axis.
initialize_by_splitting <- function(x, fit) {
  if (is.null(fit)) return(list())
  z <- get_responsibilities(x, fit)
  sigma <- get_covariances(fit$parameters)
  lapply(seq_len(fit$G), function(j) {
    projection <- drop(x %*% eigen(sigma[, , j], TRUE)$vectors[, 1])
    moved <- z[, j] * (projection > weighted.mean(projection, z[, j]))
    z[, j] <- z[, j] - moved
    cbind(z, moved)
  })
}

# Add a component for the nearest neighbors of the row with the lowest density. This finds rare groups.
initialize_at_lowest_density <- function(x, fit) {
  if (is.null(fit)) return(NULL)
  lowest_row <- which.min(dens(x, fit$modelName, fit$parameters, logarithm = TRUE))
  is_neighbor <- rank(colSums((t(x) - x[lowest_row, ])^2), ties.method = "first") <= 2 * (ncol(x) + 1)
  cbind(get_responsibilities(x, fit) * !is_neighbor, is_neighbor)
}

# Return one initialization for each of the three most overlapping pairs of components, with that pair merged.
initialize_by_merging <- function(fit) {
  if (is.null(fit)) return(list())
  products <- crossprod(fit$z)
  pairs <- which(upper.tri(products), arr.ind = TRUE)
  overlap <- products[pairs] / sqrt(diag(products)[pairs[, 1]] * diag(products)[pairs[, 2]])
  lapply(head(order(-overlap), 3), function(p) {
    z <- fit$z
    z[, pairs[p, 1]] <- pmin(rowSums(z[, pairs[p, ]]), 1)
    z[, -pairs[p, 2], drop = FALSE]
  })
}

# ---- The table: the best valid fit and the best degenerate fit of each model and K ----

create_table <- function(x, step) list2env(list(x = x, step = step, valid = list(), degenerate = list()))
get_fit <- function(table, model, k) table$valid[[paste(model, k)]]
get_bics <- function(fits) vapply(fits, function(fit) fit$bic, 0)
sort_by_bic <- function(fits) fits[order(-get_bics(fits))]
get_best_fit <- function(table) sort_by_bic(table$valid)[[1]]

# Store a fit if its BIC is at least that of the stored one, and return whether it is valid.
record_fit <- function(table, fit) {
  if (is.null(fit)) return(FALSE)
  is_valid <- is_valid_fit(fit, table$step)
  category <- if (is_valid) "valid" else "degenerate"
  name <- paste(fit$modelName, fit$G)
  if (length(fit$z) > 50 * SUBSAMPLE_SIZE) fit$z <- NULL # too large to store for every fit
  if (!isTRUE(table[[category]][[name]]$bic > fit$bic)) table[[category]][[name]] <- fit
  is_valid
}

# Short-run EM: run max_iterations[1] from each initialization, then max_iterations[2] from the best ones in order of
# BIC, until one result is valid.
select_best_initialization <- function(table, model, initializations, max_iterations) {
  trials <- lapply(initializations, run_em, x = table$x, model = model, max_iterations = max_iterations[1])
  trials <- Filter(Negate(is.null), trials)
  trials <- sort_by_bic(trials[!duplicated(round(get_bics(trials), 2))])
  for (trial in head(trials, 5)) {
    if (record_fit(table, run_em(table$x, model, trial$z, max_iterations[2]))) break
  }
}

# Run the fits within BIC_MARGIN of the best to convergence, or for `max_iterations`.
refine_best_fits <- function(table, max_iterations) {
  for (fit in head(sort_by_bic(table$valid), 6)) {
    if (fit$bic < get_best_fit(table)$bic - BIC_MARGIN) break
    refined <- run_em(table$x, fit$modelName, get_responsibilities(table$x, fit), max_iterations)
    # Discard a fit that converges to a degenerate one.
    if (!record_fit(table, refined) && fit$G > 1) table$valid[[paste(fit$modelName, fit$G)]] <- NULL
  }
}

# ---- The search ----

list_models <- function(x) if (ncol(x) == 1) c("E", "V") else mclust.options("emModelNames")

# Fit every covariance model at one K. The equal and the unconstrained model try every initialization; the other
# models are initialized from those two results.
fit_models_at_k <- function(table, k, tree, random_start_count) {
  x <- table$x
  initialization_models <- if (ncol(x) == 1) c("E", "V") else c("EEE", "VVV")
  ward <- encode_one_hot(cutree(tree, k), k)
  common_initializations <- list(ward, encode_one_hot(ceiling(seq_len(nrow(x)) * k / nrow(x)), k))
  # With 14 models, most of the time would be spent on values of K far above the best, so those get few iterations.
  is_short_run <- ncol(x) > 1 && k > 1 && k >= get_best_fit(table)$G + K_MARGIN
  if (k > 1 && !is_short_run) {
    random_initializations <- replicate(random_start_count, initialize_kmeans_plus_plus(x, k), FALSE)
    common_initializations <- c(common_initializations, random_initializations)
  }
  get_fitted_responsibilities <- function() {
    Filter(length, lapply(initialization_models, function(model) get_fit(table, model, k)$z))
  }
  for (model in initialization_models) {
    previous_fit <- get_fit(table, model, k - 1)
    split_initializations <- c(
      initialize_by_splitting(x, previous_fit),
      list(initialize_at_lowest_density(x, previous_fit))
    )
    initializations <- c(common_initializations, get_fitted_responsibilities(), split_initializations)
    select_best_initialization(table, model, initializations, if (is_short_run) c(1, 10) else c(5, 60))
  }
  warm_starts <- c(get_fitted_responsibilities(), list(ward))
  for (model in setdiff(list_models(x), initialization_models)) {
    if (is_short_run) {
      record_fit(table, run_em(x, model, warm_starts[[1]], 3))
    } else {
      select_best_initialization(table, model, warm_starts, c(2, 15))
    }
  }
}

# Return the K with the best BIC so far, or after one EM iteration from each cut of the tree into `k_values`.
# Many evenly spaced groups resemble a uniform density until K is almost correct, so the BIC need not increase
# towards the end of the range that has been searched.
estimate_best_k <- function(table, tree, k_values) {
  model <- if (ncol(table$x) == 1) "E" else "EEE"
  one_step_fits <- lapply(k_values, function(k) run_em(table$x, model, encode_one_hot(cutree(tree, k), k), 1))
  valid_fits <- Filter(function(fit) !is.null(fit) && is_valid_fit(fit, table$step), one_step_fits)
  sort_by_bic(c(list(get_best_fit(table)), valid_fits))[[1]]$G
}

# Return the table of fits for K = 1, 2, ..., up to K_MARGIN beyond the best K.
search_k_range <- function(x, step, random_start_count, max_k) {
  table <- create_table(x, step)
  tree <- hclust(dist(x), "ward.D2")
  k <- 0
  last_k <- min(9, max_k)
  while (k < last_k) {
    k <- k + 1
    fit_models_at_k(table, k, tree, random_start_count)
    if (k == last_k) last_k <- min(max_k, max(last_k, estimate_best_k(table, tree, seq_len(max_k)[-(1:k)]) + K_MARGIN))
  }
  for (model in unique(vapply(head(sort_by_bic(table$valid), 6), function(fit) fit$modelName, ""))) {
    for (k in rev(seq_len(last_k)[-1])) {
      select_best_initialization(table, model, initialize_by_merging(get_fit(table, model, k)), c(5, 30))
    }
  }
  refine_best_fits(table, 1000)
  table
}

# Refit a subsample's fits on all rows, then add the groups that were too rare or too close to detect in it.
refit_on_all_rows <- function(subsample_table, x, max_k) {
  table <- create_table(x, subsample_table$step)
  for (fit in subsample_table$valid) record_fit(table, run_em(x, fit$modelName, get_responsibilities(x, fit), 1))
  max_iterations <- max(10, min(500, 1e7 %/% length(x)))
  k <- 1
  while (k <= get_best_fit(table)$G && k < max_k) {
    best <- get_best_fit(table)
    fit <- get_fit(table, best$modelName, k)
    initializations <- c(list(initialize_at_lowest_density(x, fit)), if (k == best$G) initialize_by_splitting(x, fit))
    select_best_initialization(table, best$modelName, initializations, c(3, if (k == best$G) max_iterations else 10))
    if (k >= get_best_fit(table)$G) refine_best_fits(table, max_iterations)
    k <- k + 1
  }
  table
}

# Return the exported best valid fit of each model and K, and each degenerate fit that has a higher BIC.
search_models <- function(x, step, random_start_count, max_k, seed) {
  set.seed(seed)
  jit_level <- compiler::enableJIT(0) # compiling these functions takes longer than it saves
  on.exit(compiler::enableJIT(jit_level))
  size <- min(nrow(x), if (ncol(x) == 1) SUBSAMPLE_SIZE else SUBSAMPLE_SIZE / 2)
  rows <- ceiling((seq_len(size) - 0.5) * nrow(x) / size)
  table <- search_k_range(x[rows, , drop = FALSE], step, random_start_count, max_k)
  if (size < nrow(x)) table <- refit_on_all_rows(table, x, max_k)
  has_higher_bic <- function(fit) !isTRUE(get_fit(table, fit$modelName, fit$G)$bic >= fit$bic)
  best_degenerate_fits <- Filter(has_higher_bic, table$degenerate)
  c(lapply(table$valid, export_fit), lapply(best_degenerate_fits, export_fit, is_valid = FALSE))
}
