# A guideline, a learned tree, and a tree that keeps one written rule and learns the rest.
# The learning curve shows what that rule is worth while rows are few.
version: 1

data:
  truth: rules/admission.dt
  generate: {rows: 400, noise: 0.05, seed: 1}

models:
  written: {rules: rules/admission-guideline.dt}
  learned: {learn: cart, prune: none, tune: {min_samples_leaf: [2, 5, 10]}}
  hybrid:
    learn: cart
    from: rules/admission-sketch.dt
    prune: none
    tune: {min_samples_leaf: [2, 5, 10]}

resampling: {scheme: stratified-kfold, folds: 10, seed: 1}
metrics: [accuracy, recall, specificity]
learning_curve: [0.05, 0.1, 0.3, 1]
