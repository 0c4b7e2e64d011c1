title: Fine-tuning with and without the mask, by target
source: CGNC, Table 11
include: definitions/cgnc
quoted: quoted/cgnc-table11.csv
surrogates: [Res-152, Inc-v3]
attacks: [CGNC, Fine-tuning, MFT]
rows: [surrogates, attacks]
columns: [targets]
notes: Each cell is the mean over Table 1's black-box victims. MFT is masked fine-tuning.
