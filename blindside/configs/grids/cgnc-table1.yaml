title: Multi-target attacks on normally trained victims
source: CGNC, Table 1
include: definitions/cgnc
quoted: quoted/cgnc-table1.csv
surrogates: [Inc-v3, Res-152]
attacks: [MIM, TI-MIM, SI-MIM, DIM, TI-DIM, SI-DIM, Logit, SU, C-GSP, CGNC]
rows: [surrogates, attacks]
notes: The paper gives no step count for MIM to SI-DIM. Ours take 10.
