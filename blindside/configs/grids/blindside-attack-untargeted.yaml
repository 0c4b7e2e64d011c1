title: Blindside's attack with 40 passes against BSR with 200, untargeted
datasets: [nips2017]
attacks: [Blindside, BSR]
victims: [ResNet-18, DenseNet-121, Inception-v3, ViT-S/16, Swin-T]
budgets: [8/255]
metric: adversarial_accuracy
test: {data.framing: mfclip, data.image_size: 224, data.batch_size: 10}
define:
  models:
    ResNet-50: timm:resnet50.tv_in1k
    ResNet-18: timm:resnet18.tv_in1k
    DenseNet-121: timm:densenet121.tv_in1k
    Inception-v3: timm:inception_v3.tv_in1k
    ViT-S/16: timm:vit_small_patch16_224.augreg_in21k_ft_in1k
    Swin-T: timm:swin_tiny_patch4_window7_224.ms_in1k
  attacks:
    Blindside: {config: blindside, surrogate: ResNet-50}
    BSR: {config: bsr, surrogate: ResNet-50}
notes:
  - The budget is 8/255, since 16/255 leaves too little accuracy to tell strong attacks apart.
  - Blindside's settings were chosen on the dataset's first 100 images, so leave those out.
