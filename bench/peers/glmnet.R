# Usage: Rscript glmnet.R NUMBERS FAMILY FOLDS THRESH. NUMBERS holds float64 values: the counts of rows, columns
# and penalties, then the penalties, the labels and the matrix by columns. This prints the seconds that cv.glmnet
# took, and then the intercept and the weights at the last penalty.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- file(arguments[1], "rb")
size <- readBin(numbers, "double", 3)
grid <- readBin(numbers, "double", size[3])
y <- readBin(numbers, "double", size[1])
x <- matrix(readBin(numbers, "double", size[1] * size[2]), size[1])
close(numbers)

# The path is neither cut short nor standardised.
glmnet.control(fdev = 0, devmax = 1)
set.seed(1)
time <- system.time(suppressWarnings(
  fit <- cv.glmnet(x, y, family = arguments[2], lambda = grid, nfolds = as.integer(arguments[3]),
                   standardize = FALSE, thresh = as.numeric(arguments[4]))
))
cat(format(c(time[["elapsed"]], coef(fit$glmnet.fit)[, length(fit$lambda)]), digits = 17))
