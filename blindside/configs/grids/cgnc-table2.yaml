title: Multi-target attacks on robustly trained victims
source: CGNC, Table 2
include: cgnc-table1
quoted: quoted/cgnc-table2.csv
victims: [Inc-v3-adv, IR-v2-ens, Res50-SIN, Res50-IN, Res50-fine, Res50-Aug]
notes: The paper does not identify Res50-Aug's file. Ours is the best match.
