# Rscript chains.R PEER DATA OUT REPEATS CHAINS DRAWS BURN SEED
# Writes to OUT, for each repeat, the wall and CPU seconds, then the draws of K, chain after chain.
# Only sampling is time_expression.
args <- commandArgs(trailingOnly = TRUE)
peer <- args[1]
y <- scan(args[2], quiet = TRUE)
repeats <- as.integer(args[4])
chains <- as.integer(args[5])
draws <- as.integer(args[6])
burn <- as.integer(args[7])

# The fixed prior, with alpha = 1.
m0 <- mean(y)
k0 <- 0.05
a0 <- 2
b0 <- mean((y - m0)^2) / 2

time_expression <- function(expression) {
  timing <- system.time(value <- expression)
  seconds <<- seconds + c(timing[["elapsed"]], timing[["user.self"]] + timing[["sys.self"]])
  value
}
count_clusters <- function(labels) apply(labels, 1, function(row) length(unique(row)))

# Each of these functions initializes a peer, and returns a function that runs one chain.
create_bnpmix_runner <- function(method, slice_type = "DEP") {
  loadNamespace("BNPmix")
  function(chain) {
    fit <- time_expression(BNPmix::PYdensity(
      y,
      mcmc = list(
        niter = burn + draws, nburn = burn, method = method, slice_type = slice_type, model = "LS",
        hyper = FALSE, print_message = FALSE
      ),
      prior = list(strength = 1, discount = 0, m0 = m0, k0 = k0, a0 = a0, b0 = b0),
      output = list(out_type = "CLUST", grid = m0)
    ))
    count_clusters(fit$clust)
  }
}

create_nimble_runner <- function() {
  suppressPackageStartupMessages(library(nimble))
  nimbleOptions(verbose = FALSE)
  code <- nimbleCode({
    z[1:n] ~ dCRP(1, size = n)
    for (k in 1:max_clusters) {
      s2[k] ~ dinvgamma(shape = a0, scale = b0)
      mu[k] ~ dnorm(m0, var = s2[k] / k0)
    }
    for (i in 1:n) y[i] ~ dnorm(mu[z[i]], var = s2[z[i]])
  })
  max_clusters <- 30
  sample_initial_values <- function() list(z = sample(4, length(y), TRUE), mu = rep(m0, max_clusters), s2 = rep(b0, max_clusters))
  constants <- list(n = length(y), max_clusters = max_clusters, m0 = m0, k0 = k0, a0 = a0, b0 = b0)
  model <- nimbleModel(code, constants, list(y = y), sample_initial_values())
  mcmc <- buildMCMC(configureMCMC(model, monitors = "z", print = FALSE))
  compiled <- compileNimble(model, mcmc)
  function(chain) {
    compiled$model$setInits(sample_initial_values())
    time_expression(compiled$mcmc$run(burn + draws, nburnin = burn, progressBar = FALSE))
    count_clusters(as.matrix(compiled$mcmc$mvSamples))
  }
}

create_nmix_runner <- function() {
  loadNamespace("Nmix")
  function(chain) {
    # Its time grows with the square of a trace's length, so keep every 20th sweep; k is highly autocorrelated at shorter lags.
    seed <- sample(1e6, 1)
    fit <- time_expression(Nmix::Nmix(y, tag = "y", seed = seed, nsweep = 20 * draws, nburnin = burn, out = "k", nspace = 20))
    tail(fit$traces$k, draws)
  }
}

create_mclust_runner <- function() {
  suppressPackageStartupMessages(library(mclust))
  function(chain) time_expression(Mclust(y, verbose = FALSE))$G
}

set.seed(as.integer(args[8]))
run_chain <- switch(peer,
  "BNPmix MAR" = create_bnpmix_runner("MAR"),
  "BNPmix SLI DEP" = create_bnpmix_runner("SLI", "DEP"),
  "BNPmix SLI INDEP" = create_bnpmix_runner("SLI", "INDEP"),
  "nimble" = create_nimble_runner(),
  "Nmix" = create_nmix_runner(),
  "mclust" = create_mclust_runner()
)
for (i in seq_len(repeats)) {
  seconds <- c(0, 0)
  k <- unlist(lapply(seq_len(chains), run_chain))
  write(c(seconds, k), args[3], ncolumns = 1, append = TRUE)
}
