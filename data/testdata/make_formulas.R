# Writes the tables and the reference values of TestFormulasAgainstR. Run it here, with Rscript.
library(splines)
set.seed(1)
C <- factor
make <- function(n, spread) data.frame(
  y = round(rexp(n), 2) + 0.01, age = round(rnorm(n, 50, 12 * spread)), value = round(rexp(n, 1 / spread) * 100 + 1, 1),
  visits = rpois(n, 0.9), sex = sample(c("f", "m"), n, TRUE), zone = sample(c(2, 5, 10), n, TRUE), arm = sample(c("a", "b", "c"), n, TRUE))
rows <- make(18, 1)
new <- make(4, 4) # some lie beyond the boundary knots
write.csv(rows, "formulas.csv", row.names = FALSE)
write.csv(new, "formulas-new.csv", row.names = FALSE)
formulas <- c(
  "y ~ .", "y ~ . - visits - 1", "y ~ age * sex", "y ~ age:sex", "y ~ sex + age:sex", "y ~ C(zone) * arm", "y ~ sex:arm",
  "y ~ 0 + arm + sex", "y ~ 0 + age + age:sex + arm", "y ~ 0 + arm:age + sex:age", "y ~ arm / sex", "y ~ arm + age %in% arm", "y ~ (age + sex + arm)^2",
  "y ~ age * sex * arm - age:sex:arm", "y ~ arm:sex + age + sex", "y ~ C(zone) + zone:sex",
  "y ~ log(value) + log1p(visits) + sqrt(value) + I(age^2) + I(-age^2 / 2^-1 + 2^3^2 - 1 - 1)",
  "y ~ ns(age, 1)", "y ~ ns(age, 4)", "y ~ ns(log(value), df = 3) * sex", "y ~ ns(visits, 4)",
  "y ~ ns(age, knots = c(45, 55))", "y ~ ns(age, 3, Boundary.knots = c(40, 60))")
# Each line has a formula, its columns, and each row's sum of the columns times sin(1), sin(2) and so on.
lines <- sapply(formulas, function(text) {
  fit <- suppressWarnings(lm(as.formula(text), rows))
  x <- rbind(model.matrix(fit), model.matrix(terms(fit), model.frame(terms(fit), new, xlev = fit$xlevels)))
  x <- x[, colnames(x) != "(Intercept)", drop = FALSE]
  paste(text, paste(colnames(x), collapse = ";"), paste(signif(x %*% sin(seq_len(ncol(x))), 11), collapse = " "), sep = "\t")
})
writeLines(lines, "formulas.txt")
