# Rscript peers.R PEER DATA OUT KIND SEED MAX_K MAX_K_WITHOUT_IMPROVEMENT
# Writes to OUT the CPU seconds, the number of components, and each row's component.
args <- commandArgs(trailingOnly = TRUE)
peer <- args[1]
y <- as.matrix(read.table(args[2]))
kind <- args[4]
set.seed(as.integer(args[5]))
max_k <- as.integer(args[6])
max_k_without_improvement <- as.integer(args[7])

# Returns a flexmix driver for latent classes, whose response has an indicator column for each level of each item.
# flexmix's FLXMCmvbinary is the same model, but supports only binary items.
create_latent_class_driver <- function(item_count) {
  force(item_count)
  driver <- new("FLXMC", weighted = TRUE, formula = . ~ ., dist = "answers", name = "latent classes")
  driver@fit <- function(x, y, w, ...) {
    p <- pmax(colSums(w * y) / sum(w), .Machine$double.xmin)
    new("FLXcomponent",
      parameters = list(p = p), df = ncol(y) - item_count,
      logLik = function(x, y) drop(y %*% log(p)), predict = function(x) matrix(p, nrow(x), length(p), TRUE)
    )
  }
  driver
}

# Returns the result of fit_k(k) with the best BIC, from K = 1 until the BIC stops improving.
select_by_bic <- function(fit_k, get_bic) {
  fits <- list()
  for (k in seq_len(max_k)) {
    fits[[k]] <- fit_k(k)
    best_k <- which.min(sapply(fits, get_bic))
    if (k - best_k >= max_k_without_improvement) break
  }
  fits[[best_k]]
}

# Returns K and the labels of the best Poisson mixture, latent class model or mixture of regressions.
# The response of a regression is the last column.
fit_flexmix <- function() {
  model <- FLXMCmvpois()
  formula <- y ~ 1
  data <- list(y = y)
  if (kind == "answers") {
    model <- create_latent_class_driver(ncol(y))
    data$y <- do.call(cbind, lapply(seq_len(ncol(y)), function(j) 1 * outer(y[, j], unique(y[, j]), "==")))
  } else if (kind == "regressions") {
    model <- FLXMRglm()
    formula <- y ~ x
    data <- list(y = y[, ncol(y)], x = y[, -ncol(y)])
  }
  fit <- select_by_bic(function(k) stepFlexmix(formula, data = data, k = k, model = model, verbose = FALSE), BIC)
  c(fit@k, clusters(fit))
}

# Returns K and the labels of the best growth mixture with all random effects and common variances.
# The columns are the subject, the response and the powers of time.
fit_lcmm <- function() {
  data <- as.data.frame(y)[order(y[, 1]), ]
  terms <- reformulate(names(data)[-(1:2)])
  arguments <- list(fixed = update(terms, V2 ~ .), random = terms, subject = "V1", data = data, verbose = FALSE)
  single <- do.call(hlme, arguments)
  fit_k <- function(k) {
    call <- as.call(c(quote(hlme), arguments, mixture = terms, ng = k))
    if (k == 1) single else do.call(gridsearch, list(call, rep = 3, maxiter = 15, minit = single))
  }
  fit <- select_by_bic(fit_k, function(fit) fit$BIC)
  c(fit$ng, fit$pprob$class[match(y[, 1], fit$pprob$V1)])
}

# Returns K and the labels of the best Student t mixture with common, proportional, free or diagonal covariances.
# All components have the same degrees of freedom.
fit_teigen <- function() {
  models <- if (ncol(y) == 1) c("univCC", "univUC") else c("CCCC", "UCCC", "UUUC", "UIUC")
  fit <- teigen(y, Gs = seq_len(max_k), models = models, verbose = FALSE)
  if (peer == "teigen_icl") fit <- fit$iclresults
  c(fit$G, fit$classification)
}

suppressPackageStartupMessages(library(sub("_.*", "", peer), character.only = TRUE))
timing <- system.time(result <- switch(peer, flexmix = fit_flexmix(), lcmm = fit_lcmm(), fit_teigen()))
write(c(timing[["user.self"]] + timing[["sys.self"]], result), args[3], ncolumns = 1)
