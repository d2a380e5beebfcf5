# Writes coefficients.json, the reference values of statistics_test.go. Run it in this folder, with R's
# packages sandwich and quantreg.
library(splines)
library(sandwich)
library(quantreg)

example <- function(name) read.csv(file.path("../../../examples", name))
patients <- example("patients.csv")
policies <- example("policies.csv")
claims <- example("claims.csv")
tight <- glm.control(epsilon = 1e-14, maxit = 200)

numbers <- function(x) paste0("[", paste(sprintf("%.10g", x), collapse = ", "), "]")

# laconic lists the intercept last.
rotate <- function(x) c(x[-1], x[1])

entry <- function(name, weights, errors = NULL, figures = NULL) {
  parts <- c(paste0('"weights": ', numbers(rotate(weights))), sprintf('"%s": %.10g', names(figures), figures))
  if (!is.null(errors)) parts <- c(parts, paste0('"errors": ', numbers(rotate(errors))))
  sprintf('"%s": {%s}', name, paste(parts, collapse = ", "))
}

table <- function(name, fit, variance = vcov(fit), aic = AIC(fit)) {
  figures <- c(deviance = deviance(fit), aic = aic)
  if (fit$family$family != "binomial") {
    figures <- c(figures, dispersion = sum(residuals(fit, "pearson")^2) / fit$df.residual)
  }
  entry(name, coef(fit), sqrt(diag(variance)), figures[!is.na(figures)])
}

power <- 1.6
tweedie <- quasi("log", list(
  name = "tweedie", varfun = function(mu) mu^power, validmu = function(mu) all(mu > 0),
  dev.resids = function(y, mu, wt) {
    2 * wt * (y^(2 - power) / ((1 - power) * (2 - power)) - y * mu^(1 - power) / (1 - power) + mu^(2 - power) / (2 - power))
  },
  initialize = expression({
    n <- rep.int(1, nobs)
    mustart <- rep(mean(y), nobs)
  })
))

odds <- glm(relapse == "yes" ~ age + stage + smoker + treatment, binomial, patients, control = tight)
curved <- glm(relapse == "yes" ~ ns(age, 3) + stage * treatment, binomial, patients, control = tight)
frequency <- glm(claims ~ zone + log(age) + offset(log(years)), poisson, policies, control = tight)
repeated <- claims[rep(seq_len(nrow(claims)), claims$claims), ]
severity <- glm(cost ~ zone + log(value), Gamma("log"), repeated, control = tight)
premium <- glm(amount ~ zone + log(value) + offset(log(years)), tweedie, policies, control = tight)
linear <- glm(cost ~ zone + value, gaussian, claims)

entries <- c(
  table("logistic", odds),
  table("clustered", curved, vcovCL(curved, cluster = patients$clinic, type = "HC0", cadjust = FALSE)),
  table("poisson", frequency),
  table("gamma", severity),
  table("robust", severity, vcovHC(severity, type = "HC0")),
  table("tweedie", premium, aic = NA),
  table("squared", linear),
  entry("quantile", coef(rq(cost ~ age + log(value), 0.9, claims)))
)
writeLines(c("{", paste(entries, collapse = ",\n"), "}"), "coefficients.json")
