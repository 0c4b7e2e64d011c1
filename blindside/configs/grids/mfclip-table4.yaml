title: No-box attacks on ImageNet's validation set
source: MF-CLIP, Table IV
include: definitions/mfclip
datasets: [imagenet]
attacks: [SIA, DeCoWA, BSR, L2T, MF-CLIP]
victims: [EfficientNet-B0, RegNetX-1.6GF, ResNet-18, ViT-B/16]
define:
  models:
    EfficientNet-B0: torchvision:efficientnet_b0.IMAGENET1K_V1
    RegNetX-1.6GF: torchvision:regnet_x_1_6gf.IMAGENET1K_V2
    ResNet-18: torchvision:resnet18.IMAGENET1K_V1
    ViT-B/16: torchvision:vit_b_16.IMAGENET1K_V1
quoted: quoted/mfclip-table4.csv
notes: >-
  The paper identifies neither the victims' weights nor a recipe for ImageNet. These are torchvision's defaults,
  and the recipes of Table I on the validation set.
small:
  notes: At this scale, the victims are timm's.
  define:
    datasets:
      imagenet: {fit: {data.fraction: 0.04}}
    models:
      EfficientNet-B0: timm:efficientnet_b0.ra_in1k
      RegNetX-1.6GF: timm:regnetx_016.tv2_in1k
      ResNet-18: timm:resnet18.tv_in1k
      ViT-B/16: timm:vit_base_patch16_224.augreg2_in21k_ft_in1k
