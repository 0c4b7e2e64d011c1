title: The untargeted generators from Flowers102, on ImageNet's models
include: definitions/blindside
datasets: [nips2017]
attacks: [MF-CLIP, "Blindside, untargeted"]
victims: ["timm:densenet121.tv_in1k", "timm:inception_v3.tv_in1k", "timm:vit_small_patch16_224.augreg_in21k_ft_in1k"]
define:
  datasets:
    nips2017: {label: ImageNet-NeurIPS, train_on: flowers102, test: {data.image_size: 224, data.test_limit: 100}}
notes: The generators learnt from flowers alone, but one of Blindside's surrogates began as an ImageNet model.
