# The datasets, models and attacks of MF-CLIP's tables, for grids to include.
datasets: [flowers102, cars, pets, food101, sun397, eurosat, ucf101]
victims: [EfficientNet-B0, RegNetX-1.6GF, ResNet-18]
define:
  datasets:
    flowers102: {label: Flowers102}
    cars: {label: Stanford Cars}
    pets: {label: Oxford Pets}
    food101: {label: Food101}
    sun397: {label: SUN397}
    eurosat: {label: EuroSAT}
    ucf101: {label: UCF101}
    imagenet: {label: ImageNet}
  models:
    EfficientNet-B0: {recipe: victim, fit: {model.architecture: "torchvision:efficientnet_b0"}}
    RegNetX-1.6GF: {recipe: victim, fit: {model.architecture: "torchvision:regnet_x_1_6gf"}}
    ResNet-18: {recipe: victim, fit: {model.architecture: "torchvision:resnet18"}}
    Margin-tuned CLIP: {recipe: mfclip-margin}
    Zero-shot CLIP: {spec: "clip:RN50"}
    ResNet-50: {spec: "torchvision:resnet50.IMAGENET1K_V2", labels: published}
    ResNet-34: {spec: "torchvision:resnet34.IMAGENET1K_V1"}
    ResNet-50/34: {ensemble: [ResNet-50, ResNet-34], labels: published}
    MTA:
      spec: mta@weights/resnet18_MTA_stage3.pth
      labels: published
      source: MTA.zip in the Hugging Face repository Trustworthy-AI-Group/TransferAttack
    AGS:
      spec: ags@weights/coco_ags_100.pth
      source: the GitHub repository lwmming/AGS
  attacks:
    MF-CLIP: {recipe: mfclip-generator, surrogate: Margin-tuned CLIP}
    BIA-DA:
      generator: weights/bia-da.safetensors
      source: "`blindside convert` on resnet152/netG_BIA+DA_0.pth of Alibaba-AAIG/Beyond-ImageNet-Attack"
    BIA-RN:
      generator: weights/bia-rn.safetensors
      source: "`blindside convert` on resnet152/netG_BIA+RN_0.pth of Alibaba-AAIG/Beyond-ImageNet-Attack"
    ILPD: {config: ilpd, surrogate: ResNet-50}
    SIA: {config: sia, surrogate: ResNet-50}
    MTA: {config: mta, surrogate: MTA}
    DeCoWA: {config: decowa, surrogate: ResNet-50}
    AGS: {config: ags, surrogate: AGS}
    BSR: {config: bsr, surrogate: ResNet-50}
    L2T: {config: l2t, surrogate: ResNet-50}
    CWA: {config: cwa, surrogate: ResNet-50/34}

small:
  notes: >-
    Images are 64 px, each stage trains for at most 320 steps, and iterative attacks take fewer copies or steps.
    Where they are used, ImageNet surrogates are timm's, with ResNet-18 for ResNet-34, and BIA trains on the
    attacked images. Victims near chance are scored all the same: see their clean accuracy.
  fit: {data.image_size: 64, data.val_limit: 32, trainer.max_epochs: 4, trainer.limit_train_batches: 80}
  test: {data.image_size: 64, data.batch_size: 25, model.min_clean_accuracy: 0}
  define:
    models:
      Zero-shot CLIP: {size: 64}
      ResNet-50: {spec: "timm:resnet50.a1_in1k", size: 64}
      ResNet-34: {spec: "timm:resnet18.a1_in1k", size: 64}
      MTA: {size: 64}
      AGS: {size: 64}
    attacks:
      BIA-DA: {generator: null, recipe: bia-da, surrogate: ResNet-50, fit: &bia {model.labels: dataset, data.batch_size: 8}}
      BIA-RN: {generator: null, recipe: bia-rn, surrogate: ResNet-50, fit: *bia}
      ILPD: {test: {model.attack.steps: 16}}
      AGS: {test: {model.attack.steps: 32}}
      SIA: {test: {model.attack.transform.copies: 3}}
      BSR: {test: {model.attack.transform.copies: 3}}
      DeCoWA: {test: {model.attack.transform.copies: 2}}
      L2T: {test: {model.attack.transform.trials: 1, model.attack.transform.length: 1}}
