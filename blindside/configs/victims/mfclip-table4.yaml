# MF-CLIP's Table IV, on ImageNet. The paper does not identify the weights; these are torchvision's defaults.
model:
  victims+:
    - torchvision:efficientnet_b0.IMAGENET1K_V1
    - torchvision:regnet_x_1_6gf.IMAGENET1K_V2
    - torchvision:resnet18.IMAGENET1K_V1
    - torchvision:vit_b_16.IMAGENET1K_V1
