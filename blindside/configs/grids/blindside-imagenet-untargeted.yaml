title: Blindside's untargeted recipe against MF-CLIP on ImageNet
include: definitions/mfclip
datasets: [imagenet]
attacks: [MF-CLIP, Blindside]
victims: ["timm:densenet121.tv_in1k", "timm:efficientnet_b0.ra_in1k", "timm:vit_base_patch16_224.augreg2_in21k_ft_in1k"]
average: true
define:
  models:
    Pretrained: {spec: "timm:resnet50.tv_in1k"}
    Scratch: {recipe: scratch-surrogate}
    Both kinds: {ensemble: [Pretrained, Scratch]}
  attacks:
    Blindside: {recipe: blindside-untargeted, surrogate: Both kinds}
notes: >-
  As in MF-CLIP's Table IV, the attackers learn from the validation set, which is then scored. Blindside also has
  a ResNet-50 that learnt from the victims' training set, which MF-CLIP does not, and the times are not matched.
small:
  define:
    datasets:
      imagenet: {fit: {data.fraction: 0.04}}
