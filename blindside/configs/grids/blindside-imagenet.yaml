title: Blindside's targeted recipe on CGNC's protocol
source: CGNC, Table 1; TGAF (AAAI 2026)
include: definitions/cgnc
attacks: [CGNC, TGAF, Blindside, "Blindside, robust surrogate"]
surrogates: []
rows: [attacks]
average: true
quoted: quoted/blindside-imagenet.csv
victims: [Inc-v3, Inc-v4, Inc-Res-v2, DN-121, GoogleNet, VGG-16]
define:
  models:
    Robust Res-152:
      recipe: robust-surrogate
      fit: {model.architecture: "torchvision:resnet152.IMAGENET1K_V1", data.train_split: train, trainer.max_epochs: 2}
  attacks:
    CGNC: {surrogate: Res-152}
    TGAF: {missing: "Blindside does not include it, so its row is only quoted."}
    Blindside: &ours
      recipe: blindside-targeted
      surrogate: Res-152
      fit: {data.train_split: train, trainer.max_steps: 640580}  # ten epochs
    Blindside, robust surrogate: {<<: *ours, surrogate: Robust Res-152}
notes: >-
  Each generator sees ImageNet ten times, against ResNet-152 alone. The last row is our whole recipe, which first
  tunes that network adversarially for two more epochs. Our settings were chosen in minutes at 96 px, and may need a
  wider network at this scale.
small:
  define:
    models:
      Robust Res-152: {fit: {model.architecture: "timm:resnet152.tv_in1k"}}
