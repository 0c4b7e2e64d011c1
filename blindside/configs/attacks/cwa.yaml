# CWA (Chen et al., ICLR 2024). Needs an ensemble: --model.surrogate '[SPEC, SPEC]'.
model:
  attack:
    class_path: blindside.attacks.cwa.CommonWeakness
    init_args: {steps: 10, step_size: 0.2, random_start: true}
