# Rscript searches.R PEER DATA OUT MAX_K SEED
# Writes to OUT the CPU seconds, then the best BIC = 2 loglik - parameters ln n at each K up to MAX_K.
# For "mclust loop", each column of DATA is a dataset: it writes the wall seconds, then each dataset's K.
args <- commandArgs(trailingOnly = TRUE)
peer <- args[1]
y <- as.matrix(read.table(args[2]))
ks <- seq_len(as.integer(args[4]))
set.seed(as.integer(args[5]))
suppressPackageStartupMessages(library(sub(" .*", "", peer), character.only = TRUE))

get_max_scores <- function(table, margin) apply(replace(table, is.na(table), -Inf), margin, max)
score_skew_t <- function(k) {
  tryCatch(-smsn.mix(y[, 1], nu = 3, g = k, family = "Skew.t", calc.im = FALSE)$bic, error = function(e) -Inf)
}

timing <- system.time(results <- switch(peer,
  "mclust loop" = apply(y, 2, function(values) Mclust(values, verbose = FALSE)$G),
  "mclust" = get_max_scores(unclass(mclustBIC(y, G = ks, modelNames = c("EEE", "VVV"), verbose = FALSE)), 1),
  "teigen" = get_max_scores(teigen(y, Gs = ks, models = c("CCCC", "UCCC", "UUUC", "UIUC"), verbose = FALSE)$allbic, 2),
  "mixsmsn" = sapply(ks, score_skew_t)
))
seconds <- if (peer == "mclust loop") timing[["elapsed"]] else timing[["user.self"]] + timing[["sys.self"]]
writeLines(format(c(seconds, results), digits = 15), args[3])
