title: The number of attention blocks, from Res-152
source: CGNC, Figure 8
include: definitions/cgnc
attacks: [CGNC]
victims: [VGG-16, Inc-v3, DN-121]
variants:
  0: {fit: {model.network.attention_blocks: 0}}
  1: {fit: {model.network.attention_blocks: 1}}
  2: {}  # the recipe's own, so that this is the generator of Table 1
  3: {fit: {model.network.attention_blocks: 3}}
  4: {fit: {model.network.attention_blocks: 4}}
rows: [victims]
columns: [variants]
chart: line
x_label: attention blocks
notes: >-
  The paper's text gives no figures for this plot, and neither names its three victims nor places the blocks.
  These are Table 7's victims, and the blocks are spread evenly.
small:
  variants:
    0: {fit: {model.network.attention_blocks: 0}}
    1: {}
    2: {fit: {model.network.attention_blocks: 2}}
