# DIM (Xie et al., CVPR 2019): MIM with random resizing and padding.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: dim
      transform:
        class_path: blindside.attacks.transforms.ResizePad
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
