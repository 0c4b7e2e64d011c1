# OPS (Guo et al., CVPR 2025): MIM over the image and 900 noisy copies, each under a chain of random operations.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: ops
      transform:
        class_path: blindside.attacks.ops.NoisyChains
        init_args: {noises: 30, chains: 30}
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
