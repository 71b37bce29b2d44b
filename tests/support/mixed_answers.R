# Writes mixed_answers.json, for the tests of random effects and smooths: Rscript mixed_answers.R > mixed_answers.json
suppressMessages({library(lme4); library(mgcv); library(MASS)})
parts <- function(fit) list(
  fixed = fixef(fit), se = sqrt(diag(as.matrix(vcov(fit)))), sd = as.data.frame(VarCorr(fit))$sdcor,
  random = lapply(ranef(fit), function(each) t(as.matrix(each)))
)
herds <- glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial, nAGQ = 0,
               control = glmerControl(tolPwrss = 1e-14))
times <- seq(3, 57, 2)
curve <- predict(gam(accel ~ s(times, k = 20), data = mcycle, method = "REML"), data.frame(times), se.fit = TRUE)
answers <- list(
  versions = sapply(c("lme4", "mgcv"), function(name) as.character(packageVersion(name))),
  sleepstudy = parts(lmer(Reaction ~ Days + (Days || Subject), sleepstudy)),
  penicillin = parts(lmer(diameter ~ (1 | plate) + (1 | sample), Penicillin)),
  pastes = parts(lmer(strength ~ (1 | batch / cask), Pastes)),
  cbpp = parts(herds),
  mcycle = list(times = times, fit = as.vector(curve$fit), se = as.vector(curve$se.fit))
)
cat(jsonlite::toJSON(answers, digits = 12, auto_unbox = TRUE), "\n")
