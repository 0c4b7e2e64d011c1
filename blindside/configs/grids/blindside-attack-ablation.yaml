title: Blindside's iterative attack, less one part at a time
datasets: [nips2017]
attacks: [Blindside]
victims: [VGG-16, EfficientNet-B0, ConvNeXt-T]
targets: per-image
average: true
rows: [variants]
test: {data.framing: mfclip, data.image_size: 160, data.batch_size: 8}
variants:
  Whole: {}
  No zoom: {test: {model.attack.objective.objective.ratio: 1}}
  True gradient: {test: {model.attack.objective.objective.objective.softness: 0}}
  No rivals: {test: {model.attack.objective.objective.objective.objective.rivals: 0}}
  No smoothing: {test: {model.attack.smoothing: null}}
  No grey: {test: {model.attack.smoothing.grey: 0}}
  No overshoot: {test: {model.attack.overshoot: null}}
  The usual steps: {test: {model.attack.step_size: 0.125, model.attack.last_step_size: null, model.attack.update.decay: 1}}
define:
  models:
    ResNet-50: {spec: "timm:resnet50.tv_in1k", size: 160}
    VGG-16: {spec: "timm:vgg16.tv_in1k", size: 160}
    EfficientNet-B0: {spec: "timm:efficientnet_b0.ra_in1k", size: 160}
    ConvNeXt-T: {spec: "timm:convnext_tiny.fb_in1k", size: 160}
  attacks:
    Blindside: {config: blindside, surrogate: ResNet-50}
notes:
  - These victims, and the dataset's first 100 images, are kept for choosing settings. Give it only those images.
  - The images are small, which is quicker and keeps the rates off 100%.
  - The usual steps are those of Logit and CFM, of 2/255 each with full momentum.
