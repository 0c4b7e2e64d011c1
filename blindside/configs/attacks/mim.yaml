# MIM (Dong et al., CVPR 2018): signed steps with momentum.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: mim
      transform: null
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
