# The protocol on which Blindside's recipes meet the papers': Flowers102 at 96 px, sized for one CPU core a job.
# Attackers learn from `test`. The victims learn from `train`, and are scored on `val`.
datasets: [flowers102]
victims: [DenseNet-121, ViT-S/16, RegNetX-400MF, ShuffleNet-v2]
seeds: [0, 1, 2]
average: true
fit: {data.val_limit: 0}
define:
  datasets:
    flowers102: {label: Flowers102, test: {data.test_split: val}}
  models:
    DenseNet-121:
      recipe: small/victim
      fit: {model.architecture: "timm:densenet121.tv_in1k", trainer.max_epochs: 2}
    ViT-S/16:
      recipe: small/victim
      fit:
        model.architecture: timm:vit_small_patch16_224.augreg_in21k_ft_in1k
        model.optimizer.lr: 0.002
        trainer.max_epochs: 2
    RegNetX-400MF:
      recipe: small/victim
      fit: {model.architecture: "torchvision:regnet_x_400mf", data.batch_size: 32}
    ShuffleNet-v2:
      recipe: small/victim
      fit: {model.architecture: "torchvision:shufflenet_v2_x1_0", data.batch_size: 32}
    Margin-tuned CLIP:
      recipe: small/mfclip-margin
      seed: 0
      fit: {trainer.max_epochs: -1, trainer.max_time: "00:00:14:00"}
    ResNet-50:
      recipe: small/pretrained-surrogate
      seed: 0
      fit: {model.architecture: "timm:resnet50.tv_in1k", trainer.max_epochs: -1, trainer.max_time: "00:00:05:00"}
    Robust: {recipe: small/robust-surrogate, seed: 0}
    Pretrained: {recipe: small/pretrained-surrogate, seed: 0}
    Scratch:
      recipe: small/scratch-surrogate
      seed: 0
      fit: {trainer.max_epochs: -1, trainer.max_time: "00:00:12:00"}
    Both kinds: {ensemble: [Pretrained, Scratch]}
  attacks:
    Blindside, untargeted:
      recipe: small/blindside-untargeted
      surrogate: Both kinds
      fit: {trainer.max_steps: -1, trainer.max_time: "00:00:06:00"}
    Blindside, targeted:
      recipe: small/blindside-targeted
      surrogate: Robust
      fit: {trainer.max_steps: -1, trainer.max_time: "00:00:15:00"}
    MF-CLIP:
      recipe: small/mfclip-generator
      surrogate: Margin-tuned CLIP
      fit: {trainer.max_epochs: -1, trainer.max_time: "00:00:06:00"}
    CGNC:
      recipe: small/cgnc
      surrogate: ResNet-50
      fit: {trainer.max_epochs: -1, trainer.max_time: "00:00:15:00"}
notes: >-
  Small-scale evidence. The clock ends the attackers' stages, so run one job on each core, and expect other figures
  on another machine.
small:
  notes: At this scale, every stage stops after 40 steps, so the times are not matched.
  seeds: [0]
  fit: {trainer.max_steps: 40}
  test: {model.min_clean_accuracy: 0}
