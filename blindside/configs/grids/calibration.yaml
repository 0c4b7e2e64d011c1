title: Targeted attacks from ResNet-50, beside their published figures
source: Zhao et al. (NeurIPS 2021), Table 1, and the results in CFM's repository (Byun et al., CVPR 2023)
quoted: quoted/calibration.csv
also: [calibration-untargeted]
datasets: [nips2017]
attacks: [Logit, Cross-entropy, RDI, CFM]
steps: [20, 40, 100]
victims: [ResNet-18, DenseNet-121, Inception-v3]
targets: per-image
rows: [attacks, steps]
# Both papers show every model the whole image at its own 299 px, in batches of 20.
test: {data.framing: mfclip, data.image_size: 299, data.batch_size: 20}
define:
  models:
    ResNet-50: {spec: "timm:resnet50.tv_in1k", size: 299}
    ResNet-18: {spec: "timm:resnet18.tv_in1k", size: 299}
    DenseNet-121: {spec: "timm:densenet121.tv_in1k", size: 299}
    Inception-v3: timm:inception_v3.tv_in1k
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
  - The quoted figures are on all 1,000 images.
  - >-
    Zhao et al. give neither ResNet-18 nor 40 steps. Those figures for Logit are from the run of CFM's authors,
    which normalises the momentum.
  - CFM's steps are counted as its authors count them. The first one only stores the clean images' features.
