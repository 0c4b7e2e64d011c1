title: Smaller budgets, from Res-152
source: CGNC, Table 7
include: definitions/cgnc
quoted: quoted/cgnc-table7.csv
attacks: [Logit, SU, C-GSP, CGNC]
victims: [VGG-16, Inc-v3, DN-121]
budgets: [8/255, 12/255, 16/255]
columns: [victims, budgets]
notes: The paper does not say whether it retrained for each budget. Our generators train once, at 16/255.
