# Logit (Zhao et al., NeurIPS 2021): many steps on the raw logit. Published with --model.targets.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: logit
      transform:
        class_path: blindside.attacks.transforms.NearestResizePad
        init_args: {ratio: 1.104, probability: 0.7, shrink: false}
      objective:
        class_path: blindside.objectives.Logit
      smoothing:
        class_path: blindside.attacks.updates.GaussianSmoothing
        init_args: {size: 5}
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: false}
      steps: 300
      step_size: 0.125
      random_start: false
      white_box: false
