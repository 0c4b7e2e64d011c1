# The data of every stage of `blindside demo`. It has no augmentation, which would mirror the digits.
data:
  dataset: folder
  image_size: 32
  augment: false
  val_limit: 64
  workers: 0
