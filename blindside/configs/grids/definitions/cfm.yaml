# The protocol of Zhao et al. (NeurIPS 2021) and of CFM (Byun et al., CVPR 2023), with the models that timm has.
datasets: [nips2017]
victims: [ResNet-18, DenseNet-121, Inception-v3]
targets: per-image
# Both papers show every model the whole image at its own 299 px, in batches of 20.
test: {data.framing: mfclip, data.image_size: 299, data.batch_size: 20}
define:
  models:
    ResNet-50: {spec: "timm:resnet50.tv_in1k", size: 299}
    ResNet-18: {spec: "timm:resnet18.tv_in1k", size: 299}
    DenseNet-121: {spec: "timm:densenet121.tv_in1k", size: 299}
    Inception-v3: timm:inception_v3.tv_in1k
notes: The quoted figures are on all 1,000 images.
