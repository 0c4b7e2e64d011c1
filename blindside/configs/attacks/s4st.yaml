# S4ST (Liu et al., TPAMI 2026): a flip or a change of colour, then six blocks that each zoom in or out.
# Published with --model.targets.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: s4st
      transform:
        class_path: blindside.attacks.transforms.Chain
        init_args:
          transforms:
            - class_path: blindside.attacks.transforms.FlipOrJitter
            - class_path: blindside.attacks.transforms.BlockScaling
              init_args: {ratio: 1.9, probability: 0.9}
      objective:
        class_path: blindside.objectives.CalibratedEntropy
      smoothing:
        class_path: blindside.attacks.updates.GaussianSmoothing
        init_args: {size: 5}
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 900
      step_size: 0.125
      random_start: false
      white_box: false
