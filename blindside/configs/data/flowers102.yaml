# Oxford Flowers102: 102 kinds of flower.
data:
  dataset: flowers102
