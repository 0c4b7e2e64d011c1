title: Multi-target attacks on vision transformers, from Res-152
source: CGNC, Table 12
include: definitions/cgnc
quoted: quoted/cgnc-table12.csv
attacks: [C-GSP, CGNC]
victims: [ViT-B/16, CaiT-S/24, Visformer-S, DeiT-B, LeViT-256, TNT-S]
notes: The paper does not identify the victims' weights. Ours are the best matches.
