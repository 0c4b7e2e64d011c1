# Where the settings of Blindside's recipes are chosen: other victims, which learn from `val` and are scored on `train`.
include: definitions/blindside
victims: [EfficientNet-B0, ViT-Ti/16, RegNetY-200MF]
seeds: [0]
define:
  datasets:
    flowers102: {test: {data.test_split: train}}
  models:
    EfficientNet-B0:
      recipe: small/victim
      fit:
        <<: &tuning {data.train_split: val, data.batch_size: 32}
        model.architecture: timm:efficientnet_b0.ra_in1k
        model.optimizer.lr: 0.04
        trainer.max_epochs: 3
    ViT-Ti/16:
      recipe: small/victim
      fit:
        <<: *tuning
        model.architecture: timm:vit_tiny_patch16_224.augreg_in21k_ft_in1k
        model.optimizer.lr: 0.002
        trainer.max_epochs: 4
    RegNetY-200MF:
      recipe: small/victim
      fit: {<<: *tuning, model.architecture: "timm:regnety_002", trainer.max_epochs: 14}
notes: Each generator trains for six minutes.
