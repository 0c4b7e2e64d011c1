# RDI (Zou et al., ECCV 2020), as CFM's authors run it: 299 px is padded to 340 and resized back, in every step.
# Published with --model.targets.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: rdi
      transform:
        class_path: blindside.attacks.transforms.NearestResizePad
        init_args: {ratio: 1.1372, probability: 1.0, shrink: true}
      objective:
        class_path: blindside.objectives.Logit
      smoothing:
        class_path: blindside.attacks.updates.GaussianSmoothing
        init_args: {size: 5}
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 300
      step_size: 0.125
      random_start: false
      white_box: false
