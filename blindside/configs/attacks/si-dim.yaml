# SI-DIM (Lin et al., ICLR 2020): DIM's transform, drawn afresh for each of five ever darker copies.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: si-dim
      transform:
        class_path: blindside.attacks.transforms.Chain
        init_args:
          transforms:
            - class_path: blindside.attacks.transforms.Scale
              init_args: {copies: 5}
            - class_path: blindside.attacks.transforms.ResizePad
              init_args: {ratio: 1.1, probability: 0.5}
      objective:
        class_path: blindside.objectives.CrossEntropy
      smoothing: null
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 10
      step_size: 0.1
      random_start: false
      white_box: false
