title: A share of the training set, from Res-152
source: CGNC, Table 9
include: definitions/cgnc
quoted: quoted/cgnc-table9.csv
attacks: [C-GSP, CGNC]
variants:
  1/4: {fit: {data.fraction: 0.25}}
  1/2: {fit: {data.fraction: 0.5}}
  3/4: {fit: {data.fraction: 0.75}}
  1: {}
x_label: share
rows: [attacks]
columns: [variants]
notes: Each cell is the mean over Table 1's black-box victims.
