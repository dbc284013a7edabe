# One learner, five ways to treat missing values, on rows with a quarter of their cells blanked.
# The true error is on complete rows, so it shows how well each way recovers the concept.
version: 1

data:
  truth: rules/admission.dt
  generate: {rows: 400, missing: 0.25, seed: 1}

models:
  fractional: {learn: c45, missing: fractional}
  route: {learn: c45, missing: route}
  mode: {learn: c45, missing: mode}
  class-mode: {learn: c45, missing: class-mode}
  drop-rows: {learn: c45, missing: drop-rows}

resampling: {scheme: stratified-kfold, folds: 10, repeats: 3, seed: 1}
metrics: [accuracy, auc]
