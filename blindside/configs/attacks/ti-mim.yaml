# TI-MIM (Dong et al., CVPR 2019): MIM with a blurred gradient.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: ti-mim
      transform: null
      objective:
        class_path: blindside.objectives.CrossEntropy
      smoothing:
        class_path: blindside.attacks.updates.GaussianSmoothing
        init_args: {size: 15}
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 10
      step_size: 0.1
      random_start: false
      white_box: false
