title: Blindside's targeted recipe on CGNC's protocol
source: CGNC, Table 1; TGAF (AAAI 2026)
include: definitions/cgnc
attacks: [CGNC, TGAF, Blindside]
rows: [attacks]
average: true
quoted: quoted/blindside-imagenet.csv
victims: [Inc-v3, Inc-v4, Inc-Res-v2, DN-121, GoogleNet, VGG-16]
define:
  attacks:
    TGAF: {missing: "Blindside does not include it, so its row is only quoted."}
    Blindside:
      recipe: blindside-targeted
      fit: {data.train_split: train, trainer.max_steps: 640580}  # ten epochs
notes: >-
  Both generators see ImageNet ten times, against ResNet-152 alone. Blindside's settings were chosen in minutes at
  96 px, and may need a wider network at this scale.
