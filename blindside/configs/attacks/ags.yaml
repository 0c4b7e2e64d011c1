# AGS (Wang et al., AAAI 2024): turns mid-layer features away from the clean ones. Untargeted, without labels.
# The published surrogate is --model.surrogate ags@FILE.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: ags
      transform: null
      objective:
        class_path: blindside.objectives.FeatureSimilarity
      smoothing: null
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 0.0, normalize: true}
      steps: 300
      step_size: 0.0625
      random_start: true
      white_box: false
