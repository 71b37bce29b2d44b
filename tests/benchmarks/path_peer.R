# glmnet's lasso path, speaking the protocol of path_peer.py: Rscript path_peer.R glmnet FOLDER
if (!suppressMessages(require(glmnet))) quit(status = 3)
folder <- commandArgs(trailingOnly = TRUE)[2]
read <- function(name, what = "double") {
  path <- file.path(folder, name)
  readBin(path, what, file.size(path) / ifelse(what == "double", 8, 4))
}
shape <- read("shape")
y <- read("y")
grid <- read("grid")
x <- if (file.exists(file.path(folder, "rows"))) {
  new("dgCMatrix", i = read("rows", "integer"), p = read("starts", "integer"), x = read("values"), Dim = as.integer(shape[1:2]))
} else {
  matrix(read("values"), shape[1], shape[2])
}
family <- readLines(file.path(folder, "family"))
cox <- family == "cox"
if (cox) y <- survival::Surv(y[1:shape[1]], y[-(1:shape[1])])
if (family == "negative_binomial") family <- MASS::negative.binomial(shape[3])
fit <- function(strengths, tolerance) {
  control <- list(thresh = tolerance, maxit = 1e7, epsnr = min(tolerance, 1e-6), mxitnr = 1000)
  suppressWarnings(glmnet(x, y, family, lambda = strengths / shape[1], standardize = FALSE, cox.ties = "efron", control = control))
}
stacked <- function(found) {
  if (is.list(found)) do.call(rbind, lapply(found, as.matrix)) else rbind(if (cox) 0, as.matrix(found))
}
invisible(fit(grid[1:2], 1e-2))
cat("0\n")
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  start <- Sys.time()  # R's CPU clock counts whole milliseconds only.
  answer <- fit(grid, as.numeric(line))
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeBin(as.vector(stacked(coef(answer))), file.path(folder, "answer"))
  cat(seconds, "\n")
}
