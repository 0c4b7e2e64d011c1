# CGNC's Table 2: robustly trained CNNs. For its published protocol, add --model.normalization imagenet.
# Download the four ResNet-50 files into weights/, in the folder that you run from. They come first here,
# so that a missing one stops the run before the other two are downloaded.
model:
  victims+:
    # Res50-SIN
    - spec: torchvision:resnet50@weights/resnet50_train_60_epochs-c8e5653e.pth.tar
      classes: imagenet
      source: &geirhos the Bitbucket repository robert_geirhos/texture-vs-shape-pretrained-models
    # Res50-IN
    - spec: torchvision:resnet50@weights/resnet50_train_45_epochs_combined_IN_SF-2a0d100e.pth.tar
      classes: imagenet
      source: *geirhos
    # Res50-fine
    - spec: torchvision:resnet50@weights/resnet50_finetune_60_epochs_lr_decay_after_30_start_resnet50_train_45_epochs_combined_IN_SF-ca06340c.pth.tar
      classes: imagenet
      source: *geirhos
    # Res50-Aug. The paper does not identify the file; this is our best match.
    - spec: torchvision:resnet50@weights/augmix/checkpoint.pth.tar
      classes: imagenet
      source: the GitHub repository google-research/augmix
    - timm:inception_v3.tf_adv_in1k
    - timm:inception_resnet_v2.tf_ens_adv_in1k
