title: Multi-target attacks on ImageNet's validation set
source: CGNC, Table 6
include: definitions/cgnc
quoted: quoted/cgnc-table6.csv
datasets: [imagenet]
surrogates: [Inc-v3, Res-152]
attacks: [C-GSP, CGNC]
rows: [surrogates, attacks]
