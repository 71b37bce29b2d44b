# Writes glmnet_answers.json, for the tests of conversions: Rscript glmnet_answers.R > glmnet_answers.json
suppressMessages({library(glmnet); library(survival); library(MASS)})
glmnet.control(epsnr = 1e-14, mxitnr = 1000)
set.seed(1)
n <- 50
x <- round(matrix(rnorm(4 * n), n) %*% diag(c(1, 2, 0.5, 1)) + 0.3, 2)
eta <- drop(x %*% c(0.8, -0.3, 0, 0.1))
rows <- list(
  x = x, weights = round(runif(n, 0.5, 3), 1), offset = round(rnorm(n, 0, 0.4), 2), status = rbinom(n, 1, 0.8),
  trials = 1 + rpois(n, 3), gaussian = round(3 + 4 * eta + rnorm(n), 2), binomial = rbinom(n, 1, plogis(eta)),
  poisson = rpois(n, exp(eta)), gamma = round(0.01 + rgamma(n, 3, 3 / exp(eta)), 2),
  negative_binomial = rnbinom(n, 2, mu = exp(1 + eta)), multinomial = findInterval(eta + rlogis(n), c(-0.5, 1)),
  cox = ceiling(4 * rexp(n, exp(eta)))
)
rows$successes <- rbinom(n, rows$trials, plogis(eta))
families <- list(
  gaussian = "gaussian", binomial = "binomial", poisson = "poisson", gamma = Gamma("log"),
  negative_binomial = negative.binomial(2), multinomial = "multinomial", cox = "cox"
)
cases <- list(
  lasso = list(alpha = 1), ridge = list(alpha = 0), unscaled = list(standardize = FALSE),
  weights = list(weights = rows$weights), offset = list(offset = rows$offset, weights = rows$weights),
  factors = list(penalty.factor = c(0, 1, 2, 4)), origin = list(intercept = FALSE, weights = rows$weights)
)
net <- function(family, case, y = rows[[family]]) {
  given <- list(x, y, families[[family]], alpha = 0.4, lambda = 0.05 * 2^(8:0), control = list(thresh = 1e-22, maxit = 1e7))
  if (family == "cox") given <- c(list(x, Surv(y, rows$status)), given[-(1:2)], cox.ties = "efron")
  found <- coef(do.call(glmnet, modifyList(given, case)), s = 0.05)
  if (is.list(found)) t(sapply(found, as.vector)) else as.vector(found)
}
fits <- sapply(names(families), simplify = FALSE, function(family) {
  lacking <- switch(family, multinomial = "offset", cox = "origin")
  lapply(cases[setdiff(names(cases), lacking)], net, family = family)
})
trials <- net("binomial", list(), cbind(rows$trials - rows$successes, rows$successes))
answers <- list(version = as.character(packageVersion("glmnet")), rows = rows, fits = fits, trials = trials)
cat(jsonlite::toJSON(answers, digits = 10, auto_unbox = TRUE), "\n")
