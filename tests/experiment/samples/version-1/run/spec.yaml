version: 1
name: sample
data:
  name: table
  path: ../table.csv
  target: kept
  no_header: false
  keep_empty_rows: false
  strict: false
  positive: 'yes'
  columns:
    colour:
      levels: [red, blue]
models:
  rule: {rules: ../rule.dt}
  stump: {learn: id3, criterion: entropy, max_depth: 1, prune: none, missing: route}
  baseline: {learn: majority}
resampling: {scheme: stratified-kfold, folds: 2, repeats: 2, seed: 1}
metrics: [accuracy, recall]
level: 0.95
test: auto
tuning: {folds: 5, seed: 0}
require:
  rule:
    accuracy: {at_least: 0.8, judge: value}
