# ImageNet-1k. Its validation set is also the test set.
data:
  dataset: imagenet
