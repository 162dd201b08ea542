name: churn
store: store
data:
  id: id
  date: day
  features: features.csv
  votes:
    - {path: scores.csv, scores: {llm.v2: soft}}
    - votes.csv
rules:
  - {name: angry, column: note, words: [refund], vote: 1}
  - {name: by_app, where: "channel = 'app'", vote: 0}
columns:
  ignore: [channel]
validation:
  tfdv: skip
