# BSR (Wang et al., CVPR 2024): MIM over copies whose blocks are shuffled and rotated.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: bsr
      transform:
        class_path: blindside.attacks.transforms.BlockShuffle
        init_args: {copies: 20, strips: 3, degrees: 24}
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
