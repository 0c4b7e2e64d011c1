title: Training and attacking in another domain, from Res-152 to VGG-16
source: CGNC, Figure 5
include: definitions/cgnc
datasets: [nips2017, coco, comics]
attacks: [C-GSP, CGNC]
victims: [VGG-16]
columns: [datasets]
chart: bar
notes: The paper's text gives no figures for this plot.
