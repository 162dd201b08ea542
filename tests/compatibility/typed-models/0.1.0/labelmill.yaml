name: typed
store: store
data: {id: id, features: features.parquet, votes: votes.csv}
columns: {categorical: [cover, boxes, grade], text: [note]}
train: {baselines: []}
validation: {tfdv: skip}
