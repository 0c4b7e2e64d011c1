# MF-CLIP's target models: trained from scratch on the train split. The paper also uses
# torchvision:efficientnet_b0 and torchvision:regnet_x_1_6gf, and --model.pgd_steps 10 for Table II.
model:
  class_path: blindside.lightning_modules.VictimTraining
  init_args:
    architecture: torchvision:resnet18
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.1, momentum: 0.9, weight_decay: 5.0e-4}
    cosine_cycles: 2
data:
  batch_size: 128
trainer:
  max_epochs: 300
