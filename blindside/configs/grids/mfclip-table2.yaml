title: No-box attacks on adversarially trained victims
source: MF-CLIP, Table II
include: mfclip-table1
define:
  models:
    EfficientNet-B0: &pgd {fit: {model.pgd_steps: 10}}
    RegNetX-1.6GF: *pgd
    ResNet-18: *pgd
quoted: quoted/mfclip-table2.csv
notes:
  - Victims train on 10 steps of PGD, as the paper says. The authors' code takes one.
  - Misprint, quoted as printed. For RegNetX-1.6GF, the rows of ILPD and SIA are the same.
  - >-
    Misprint, quoted as printed. MF-CLIP's average on RegNetX-1.6GF is 14.99, and its row's mean is 16.28. Three
    more are slightly off: L2T on RegNetX-1.6GF (−1.58 for −1.72), and on ResNet-18, L2T (−1.43 for −1.63) and
    MF-CLIP (12.26 for 12.17).
  - >-
    Misprint, quoted as printed. CWA's 37.72 on EuroSAT with EfficientNet-B0 has lost its minus sign: the paper's
    own gain of 63.71 takes AGS's −7.86 as the best baseline. CWA's average would then be −7.46, not 3.32.
small:
  notes: At this scale, victims train on one step of PGD.
  define:
    models:
      EfficientNet-B0: &one {fit: {model.pgd_steps: 1}}
      RegNetX-1.6GF: *one
      ResNet-18: *one
