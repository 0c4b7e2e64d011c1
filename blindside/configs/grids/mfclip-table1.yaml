title: No-box attacks on victims trained from scratch
source: MF-CLIP, Table I
include: definitions/mfclip
attacks: [BIA-DA, BIA-RN, ILPD, SIA, MTA, DeCoWA, AGS, BSR, L2T, CWA, MF-CLIP]
rows: [victims, attacks]
columns: [datasets]
average: true
quoted: quoted/mfclip-table1.csv
notes:
  - >-
    As in the authors' code, ImageNet surrogates are given each dataset's label indices, which mean other
    classes to them. That weakens every baseline but BIA and AGS.
  - >-
    BIA has no published ResNet-50 generator, so its ResNet-152 ones stand in. The paper does not say which of
    AGS's three surrogates it used.
