title: Single-target attacks on robustly trained victims, from Res-152
source: CGNC, Table 10
include: cgnc-table5
quoted: quoted/cgnc-table10.csv
surrogates: [Res-152]
victims: [Inc-v3-adv, IR-v2-ens, Res50-SIN, Res50-IN, Res50-fine, Res50-Aug]
rows: [attacks]
notes: The paper does not identify Res50-Aug's file. Ours is the best match.
