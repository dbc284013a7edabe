# A spec in version 1, and in run/ its run folder in format 1. Both must keep opening as they are.
version: 1
name: sample
data:
  path: table.csv
  target: kept
  positive: yes
  columns:
    colour: {levels: [red, blue]}
models:
  rule: {rules: rule.dt}
  stump: {learn: id3, max_depth: 1}
  baseline: {learn: majority}
resampling: {scheme: stratified-kfold, folds: 2, repeats: 2, seed: 1}
metrics: [accuracy, sensitivity]
require:
  rule: {accuracy: {at_least: 0.8}}
