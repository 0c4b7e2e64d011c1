# FTM (Liang et al., CVPR 2025): CFM, with feature offsets that learn to resist the attack. Published with
# --model.targets and batches of 20. The pass that stores the clean features is the first of the authors' 300 steps.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: ftm
      transform:
        class_path: blindside.attacks.transforms.NearestResizePad
        init_args: {ratio: 1.1372, probability: 1.0, shrink: true}
      objective:
        class_path: blindside.objectives.TunedMixup
        init_args:
          objective: {class_path: blindside.objectives.Logit}
          probability: 0.1
          share: 0.75
          length: 0.01
      smoothing:
        class_path: blindside.attacks.updates.GaussianSmoothing
        init_args: {size: 5}
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 299
      step_size: 0.125
      random_start: false
      white_box: false
