data:
  features: data/{date}/features.*
  gold: data/{date}/gold.*
  id: id
  votes: data/{date}/votes.*
name: churn
store: store
train:
  baselines: []
validation:
  tfdv: skip
