# A linear scorer ranks the days, so the report draws its ROC curve. The curve is perfect, but
# those weights were fitted on these very days. Fitted afresh without each day, they miss two.
version: 1
extends: snow-days.yaml

data:
  columns:
    Previous morning: &snowfall {ordered: [Light, Medium, Heavy]}
    Previous day: *snowfall
    Previous night: *snowfall
    Early morning: *snowfall

models:
  id3: null
  baseline: null
  scorer: {rules: rules/snow-days-linear.dt}
  refitted: {learn: linear, intercept: false}

metrics: [accuracy, auc]
