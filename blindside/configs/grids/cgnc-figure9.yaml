title: Single-target attacks through input defences, from Res-152 to VGG-16
source: CGNC, Figure 9
include: definitions/cgnc
attacks: [GAP, CD-AP, TTP, DGTA-PI, CGNC†]
victims: [VGG-16]
defenses: [Gaussian, Median, Average, Q=70, Q=75, Q=80, Q=85, Q=90]
columns: [defenses]
chart: bar
notes:
  - The paper's text gives no figures for this plot.
  - The paper gives no kernel sizes. Ours are 5 × 5 (σ = 1) for the Gaussian, and 3 × 3 for the other two.
small:
  targets: [582, 990]  # TTP needs images of its target, and ImageNet-NeurIPS has these
