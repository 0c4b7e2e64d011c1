# A frozen public network under a head in closed form. It takes one pass over the images, and no training.
model:
  class_path: blindside.lightning_modules.HeadFitting
  init_args:
    surrogate: timm:resnet18.tv_in1k
data:
  train_split: test
  batch_size: 16
  augment: false
  val_limit: 128
trainer:
  max_epochs: 1
