# Makes people.csv and scores.csv, against which test_performance.py checks the metrics.
# Run from this folder: Rscript scores.R (riskRegression 2022.11.28, survival 3.5.3).
suppressMessages({library(riskRegression); library(survival); library(prodlim)})
set.seed(1)
n <- 400; horizon <- 3.05; threshold <- 0.3
x <- rnorm(n)
ends <- cbind(rexp(n, 0.15), rexp(n, 0.1 * exp(x)), rexp(n, 0.08 * exp(0.5 * x)))
# Rounding makes ties, both in time and in risk. Status: 0 censored, 1 converted, 2 died.
people <- data.frame(
  time = round(apply(ends, 1, min), 1) + 0.1, status = apply(ends, 1, which.min) - 1,
  model = round(plogis(-1.2 + 1.3 * x), 2) + 0.001,
  last_visit = round(plogis(-1.2 + 0.7 * (x + rnorm(n))), 2) + 0.001)
write.csv(people, "people.csv", row.names = FALSE, quote = FALSE)

scored <- Score(list(last_visit = people$last_visit, model = people$model), Hist(time, status) ~ 1,
                data = people, times = horizon, cause = 1, cens.model = "km", null.model = FALSE)
auc <- scored$AUC$score[2]; brier <- scored$Brier$score[2]

censoring <- ipcw(Surv(time, status != 0) ~ 1, people[order(people$time, -people$status), ],
                  method = "marginal", times = horizon, subject.times = sort(people$time), lag = 1, keep = NULL)
d <- people[order(people$time, -people$status), ]
d$case <- d$time <= horizon & d$status == 1
d$weight <- ifelse(d$time > horizon, 1 / censoring$IPCW.times, (d$status != 0) / censoring$IPCW.subject.times)
slope <- glm(case ~ qlogis(model), quasibinomial, d, weights = weight)
intercept <- glm(case ~ offset(qlogis(model)), quasibinomial, d, weights = weight)
incidence <- summary(survfit(Surv(time, factor(status)) ~ 1, people), times = horizon)
benefit <- with(d, mean(weight * (model >= threshold) * ifelse(case, 1, -threshold / (1 - threshold))))

write.csv(row.names = FALSE, quote = FALSE, file = "scores.csv", data.frame(
  figure = c("auc", "brier", "auc_minus_last_visit", "brier_minus_last_visit", "observed_risk",
             "calibration_slope", "calibration_intercept", "net_benefit"),
  value = c(auc$AUC, brier$Brier, scored$AUC$contrasts$delta.AUC, scored$Brier$contrasts$delta.Brier,
            incidence$pstate[2], coef(slope)[2], coef(intercept), benefit),
  se = c(auc$se, brier$se, scored$AUC$contrasts$se, scored$Brier$contrasts$se,
         incidence$std.err[2], NA, NA, NA)))
