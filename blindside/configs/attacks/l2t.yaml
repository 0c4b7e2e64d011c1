# L2T (Zhu et al., CVPR 2024): MIM over pairs of transforms, whose odds it learns as it goes.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: l2t
      transform:
        class_path: blindside.attacks.l2t.LearnedTransforms
        init_args: {trials: 3, length: 2, rate: 0.01}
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
