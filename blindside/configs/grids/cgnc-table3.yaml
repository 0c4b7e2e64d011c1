title: Multi-target attacks through input defences, on DN-121
source: CGNC, Table 3
include: definitions/cgnc
quoted: quoted/cgnc-table3.csv
surrogates: [Inc-v3, Res-152]
attacks: [C-GSP, CGNC]
rows: [surrogates, attacks]
victims: [DN-121]
defenses: [Gaussian, Median, Average, Q=70, Q=75, Q=80, Q=85, Q=90]
columns: [defenses]
notes:
  - The paper gives no kernel sizes. Ours are 5 × 5 (σ = 1) for the Gaussian, and 3 × 3 for the other two.
  - The paper prints "Medium" for the median.
