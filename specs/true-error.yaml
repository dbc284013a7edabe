# How close does each scheme come to the true error? The concept is known here, so the true
# error of every learned tree is exact, and the study repeats the question on 100 fresh samples.
version: 1

data:
  truth: rules/admission.dt
  generate: {rows: 40, seed: 1}

models:
  id3: {learn: id3}

study:
  samples: 100
  schemes:
    holdout: {scheme: holdout, test_share: 0.3}
    10-fold: {scheme: stratified-kfold, folds: 10}
    leave-one-out: {scheme: leave-one-out}
