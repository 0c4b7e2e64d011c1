title: Single-target attacks on normally trained victims
source: CGNC, Table 5
include: definitions/cgnc
quoted: quoted/cgnc-table5.csv
surrogates: [Inc-v3, Res-152]
attacks: [GAP, CD-AP, TTP, DGTA-PI, CGNC†]
rows: [surrogates, attacks]
notes: CGNC† is CGNC after masked fine-tuning. Each row trains a generator for each target.
small:
  targets: [582, 990]  # TTP needs images of its target, and ImageNet-NeurIPS has these
