title: MF-CLIP's generator on three surrogates
source: MF-CLIP, Figure 4
include: definitions/mfclip
surrogates: [ResNet-50, Zero-shot CLIP, Margin-tuned CLIP]
attacks: [MF-CLIP]
define:
  models:
    ResNet-50: {labels: predicted}
rows: [surrogates]
columns: [datasets]
chart: bar
notes: >-
  The paper's text gives no figures for this plot, and does not list its datasets. Each bar is the mean over three
  victims. ImageNet's ResNet-50 is attacked on its own predictions.
