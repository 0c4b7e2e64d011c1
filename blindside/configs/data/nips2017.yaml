# ImageNet-NeurIPS: 1,000 images with ImageNet labels, in one list that serves as every split.
data:
  dataset: nips2017
