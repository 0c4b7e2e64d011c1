# SIA (Wang et al., ICCV 2023): MIM over copies whose blocks each take a random operation.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: sia
      transform:
        class_path: blindside.attacks.transforms.BlockOperations
        init_args: {copies: 20, strips: 3}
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
