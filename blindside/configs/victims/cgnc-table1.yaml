# CGNC's Table 1: normally trained CNNs. For its published protocol, add --model.normalization imagenet.
model:
  victims+:
    - torchvision:inception_v3.IMAGENET1K_V1
    - timm:inception_v4.tf_in1k
    - timm:inception_resnet_v2.tf_in1k
    - torchvision:resnet152.IMAGENET1K_V1
    - torchvision:densenet121.IMAGENET1K_V1
    - torchvision:googlenet.IMAGENET1K_V1
    - torchvision:vgg16.IMAGENET1K_V1
