title: Targeted attacks from ResNet-50, beside their published figures
source: Zhao et al. (NeurIPS 2021), Table 1, and the results in CFM's repository (Byun et al., CVPR 2023)
include: definitions/cfm
quoted: quoted/calibration.csv
also: [calibration-untargeted]
attacks: [Logit, Cross-entropy, RDI, CFM]
steps: [20, 40, 100]
rows: [attacks, steps]
define:
  attacks:
    Logit: {config: logit, surrogate: ResNet-50}
    Cross-entropy:
      config: logit
      surrogate: ResNet-50
      test:
        model.attack.name: cross-entropy
        model.attack.objective: {class_path: blindside.objectives.CrossEntropy}
        model.attack.update.normalize: true
    RDI: {config: rdi, surrogate: ResNet-50}
    CFM: {config: cfm, surrogate: ResNet-50, setup_steps: 1}
notes:
  - >-
    Zhao et al. give neither ResNet-18 nor 40 steps. Those figures for Logit are from the run of CFM's authors,
    which normalises the momentum.
  - CFM's steps are counted as its authors count them. The first one only stores the clean images' features.
