# The datasets, models, attacks and defences of CGNC's tables, for grids to include.
datasets: [nips2017]
surrogates: [Res-152]
victims: [Inc-v3, Inc-v4, Inc-Res-v2, Res-152, DN-121, GoogleNet, VGG-16]
targets: [150, 426, 843, 715, 952, 507, 590, 62]
test: {model.normalization: imagenet}
notes: As in the authors' code, every victim takes ImageNet's normalisation, whatever it was trained with.
define:
  datasets:
    nips2017: {label: ImageNet-NeurIPS, train_on: imagenet}
    imagenet: {label: ImageNet, test: {data.framing: cgnc}}
    coco: {label: MS-COCO, test: {data.test_limit: 1000}}
    comics: {label: Comics, test: {data.test_limit: 1000}}
  models:
    # A surrogate's size is also the size at which it is attacked.
    Inc-v3: {spec: "torchvision:inception_v3.IMAGENET1K_V1", size: 299}
    Res-152: {spec: "torchvision:resnet152.IMAGENET1K_V1", size: 224}
    Inc-v4: timm:inception_v4.tf_in1k
    Inc-Res-v2: timm:inception_resnet_v2.tf_in1k
    DN-121: torchvision:densenet121.IMAGENET1K_V1
    DN-201: torchvision:densenet201.IMAGENET1K_V1
    GoogleNet: torchvision:googlenet.IMAGENET1K_V1
    VGG-16: torchvision:vgg16.IMAGENET1K_V1
    Inc-v3-adv: timm:inception_v3.tf_adv_in1k
    IR-v2-ens: timm:inception_resnet_v2.tf_ens_adv_in1k
    Res50-SIN:
      spec: torchvision:resnet50@weights/resnet50_train_60_epochs-c8e5653e.pth.tar
      classes: imagenet
      source: &geirhos the Bitbucket repository robert_geirhos/texture-vs-shape-pretrained-models
    Res50-IN:
      spec: torchvision:resnet50@weights/resnet50_train_45_epochs_combined_IN_SF-2a0d100e.pth.tar
      classes: imagenet
      source: *geirhos
    Res50-fine:
      spec: torchvision:resnet50@weights/resnet50_finetune_60_epochs_lr_decay_after_30_start_resnet50_train_45_epochs_combined_IN_SF-ca06340c.pth.tar
      classes: imagenet
      source: *geirhos
    Res50-Aug:
      spec: torchvision:resnet50@weights/augmix/checkpoint.pth.tar
      classes: imagenet
      source: the GitHub repository google-research/augmix
    ViT-B/16: timm:vit_base_patch16_224.augreg2_in21k_ft_in1k
    CaiT-S/24: timm:cait_s24_224.fb_dist_in1k
    Visformer-S: timm:visformer_small.in1k
    DeiT-B: timm:deit_base_distilled_patch16_224.fb_in1k
    LeViT-256: timm:levit_256.fb_dist_in1k
    TNT-S: timm:tnt_s_legacy_patch16_224.in1k
  attacks:
    MIM: {config: mim}
    TI-MIM: {config: ti-mim}
    SI-MIM: {config: si-mim}
    DIM: {config: dim}
    TI-DIM: {config: ti-dim}
    SI-DIM: {config: si-dim}
    Logit: {config: logit}
    SU: {config: su}
    C-GSP: {recipe: c-gsp}
    CGNC: {recipe: cgnc}
    CGNC-CA: {recipe: cgnc, fit: {model.network.attention_blocks: 0}}
    CGNC-CA-t: {recipe: cgnc, fit: {model.network.attention_blocks: 0, model.network.condition: one-hot}}
    CGNC-P: {recipe: cgnc, fit: {model.network.purifier: false}}
    CGNC-F: {recipe: cgnc, fit: {model.network.fusion: false}}
    CGNC-t: {recipe: cgnc, fit: {model.network.condition: one-hot}}
    CGNC†: {recipe: cgnc-masked, start_from: CGNC}
    MFT: {recipe: cgnc-masked, start_from: CGNC}
    Fine-tuning: {recipe: cgnc-masked, start_from: CGNC, fit: {model.mask_ratio: 0}}
    GAP: {recipe: gap, per_target: true}
    CD-AP: {recipe: cd-ap, per_target: true}
    TTP: {recipe: ttp, per_target: true}
    DGTA-PI: {missing: "Blindside does not include it, so its row is only quoted."}
  defenses:
    Gaussian: {class_path: blindside.defenses.Gaussian, init_args: {sigma: 1.0}}
    Median: {class_path: blindside.defenses.Median, init_args: {size: 3}}
    Average: {class_path: blindside.defenses.Average, init_args: {size: 3}}
    Q=70: {class_path: blindside.defenses.Jpeg, init_args: {quality: 70}}
    Q=75: {class_path: blindside.defenses.Jpeg, init_args: {quality: 75}}
    Q=80: {class_path: blindside.defenses.Jpeg, init_args: {quality: 80}}
    Q=85: {class_path: blindside.defenses.Jpeg, init_args: {quality: 85}}
    Q=90: {class_path: blindside.defenses.Jpeg, init_args: {quality: 90}}

small:
  notes: >-
    At this scale, victims take their own normalisation. Images are 96 px, and 16 are scored on two targets. Each
    generator trains for at most 60 steps, on the scored set. Logit and SU take 20 steps. All weights are timm's.
  targets: [150, 426]
  fit: {data.val_limit: 16, trainer.max_epochs: 1, trainer.limit_train_batches: 60}
  test: {model.normalization: own, data.test_limit: 16, data.batch_size: 8}
  define:
    datasets:
      nips2017: {train_on: null}
      imagenet: {fit: {data.fraction: 0.02}}
    models:
      Inc-v3: {spec: "timm:inception_v3.tv_in1k", size: 96}
      Res-152: {spec: "timm:resnet152.tv_in1k", size: 96}
      DN-121: timm:densenet121.tv_in1k
      DN-201: timm:densenet201.tv_in1k
      VGG-16: timm:vgg16.tv_in1k
      GoogleNet: {missing: "the small scale takes only timm's weights, and timm has no GoogLeNet."}
    attacks:
      Logit: {test: {model.attack.steps: 20}}
      SU: {test: {model.attack.steps: 20}}
