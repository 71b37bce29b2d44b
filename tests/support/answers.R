# Writes answers.json, for the tests of modes: Rscript answers.R > answers.json
suppressMessages({library(glmnet); library(survival); library(MASS)})
tight <- list(thresh = 1e-20, maxit = 1e7)
net <- function(x, y, family, lambda, alpha, ...) {
  fit <- glmnet(x, y, family, alpha = alpha, lambda = lambda * 2^(8:0), control = tight, ...)
  found <- coef(fit, s = lambda)
  list(lambda = lambda, alpha = alpha, coef = if (is.list(found)) t(sapply(found, as.vector)) else as.vector(found))
}
cox <- function(ties, weights = rep(1, nrow(veteran))) {
  fit <- coxph(Surv(time, status) ~ trt + karno + diagtime + age + prior, veteran, weights, ties = ties, eps = 1e-12, toler.chol = 1e-13)
  curves <- summary(survfit(fit, veteran[1:2, ]), times = c(10, 100, 300))
  list(coef = coef(fit), loglik = fit$loglik[2], survival = t(curves$surv), risk = predict(fit, veteran[1:2, ], "risk"),
       concordance = fit$concordance[["concordance"]], se = sqrt(diag(vcov(fit))), survival_se = t(curves$std.err))
}
patients <- as.matrix(veteran[c("trt", "karno", "diagtime", "age", "prior")])
absences <- glm.nb(Days ~ Eth + Sex + Age + Lrn, quine, control = glm.control(1e-14, 100))
glmnet.control(epsnr = 1e-14, mxitnr = 1000)
answers <- list(
  versions = sapply(c("glmnet", "survival", "MASS"), function(name) as.character(packageVersion(name))),
  efron = cox("efron"), breslow = cox("breslow"), efron_weighted = cox("efron", 0.5 + seq_len(nrow(veteran)) %% 4 / 3),
  efron_whole = cox("efron", 1 + seq_len(nrow(veteran)) %% 3),
  cox_lasso = net(patients, Surv(veteran$time, veteran$status), "cox", 0.05, 1, cox.ties = "breslow"),
  cox_net = net(patients, Surv(veteran$time, veteran$status), "cox", 0.05, 0.5, cox.ties = "efron"),
  iris = net(as.matrix(iris[1:4]), iris$Species, "multinomial", 0.02, 0.5),
  glass = net(as.matrix(fgl[1:9]), as.character(fgl$type), "multinomial", 0.003, 1),
  gamma = net(as.matrix(Boston[-14]), Boston$medv, Gamma("log"), 0.01, 1),
  glm_nb = list(theta = absences$theta, coef = coef(absences), loglik = absences$twologlik / 2)
)
cat(jsonlite::toJSON(answers, digits = 12, auto_unbox = TRUE), "\n")
