title: Input defences on more victims
source: CGNC, Figure 7
include: definitions/cgnc
surrogates: [Inc-v3, Res-152]
attacks: [C-GSP, CGNC]
victims: [Inc-v4, Inc-Res-v2, GoogleNet, VGG-16]
defenses: [Gaussian, Median, Average, Q=70, Q=75, Q=80, Q=85, Q=90]
rows: [surrogates, victims, attacks]
columns: [defenses]
chart: bar
notes:
  - The paper's text gives no figures for this plot, and does not name its victims. These are the rest of Table 1's black boxes.
  - The paper gives no kernel sizes. Ours are 5 × 5 (σ = 1) for the Gaussian, and 3 × 3 for the other two.
