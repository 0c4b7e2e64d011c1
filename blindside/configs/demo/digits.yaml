# The data of every stage of `blindside demo`. A mirrored or cropped digit is no longer that digit.
data:
  dataset: folder
  image_size: 32
  augment: false
  val_limit: 64
  workers: 0
