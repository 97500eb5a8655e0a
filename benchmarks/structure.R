# Rscript structure.R PEER DATA OUT K START_COUNT SEED
# Writes to OUT the CPU seconds, then the log likelihood at K (poLCA) or at each number of groups up to K.
args <- commandArgs(trailingOnly = TRUE)
peer <- args[1]
data <- read.table(args[2])
k <- as.integer(args[4])
start_count <- as.integer(args[5])
set.seed(as.integer(args[6]))
suppressPackageStartupMessages(library(peer, character.only = TRUE))
last_column <- names(data)[ncol(data)]
other_columns <- names(data)[-ncol(data)]

# The columns are the items, coded from 1, and then the covariate.
fit_latent_classes <- function() {
  formula <- reformulate(last_column, str2lang(sprintf("cbind(%s)", toString(other_columns))))
  poLCA(formula, data, nclass = k, nrep = start_count, verbose = FALSE, calc.se = FALSE)$llik
}

# The columns are the predictors, and then the response.
fit_regressions <- function() {
  formula <- reformulate(other_columns, last_column)
  fits <- stepFlexmix(formula, data = data, k = seq_len(k), nrep = start_count, verbose = FALSE)
  sapply(fits@models, logLik)
}

# The columns are the subject, the time and the response.
fit_trajectories <- function() {
  terms <- ~ V2 + I(V2^2)
  arguments <- list(fixed = update(terms, V3 ~ .), random = terms, subject = "V1", data = data, verbose = FALSE)
  single <- do.call(hlme, arguments)
  fit_k <- function(group_count) {
    call <- as.call(c(quote(hlme), arguments, mixture = terms, ng = group_count))
    do.call(gridsearch, list(call, rep = start_count, maxiter = 15, minit = single))$loglik
  }
  c(single$loglik, sapply(2:k, fit_k))
}

fit <- switch(peer, poLCA = fit_latent_classes, flexmix = fit_regressions, lcmm = fit_trajectories)
timing <- system.time(log_likelihoods <- fit())
writeLines(format(c(timing[["user.self"]] + timing[["sys.self"]], log_likelihoods), digits = 15), args[3])
