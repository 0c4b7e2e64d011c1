title: BPA from ResNet-50, beside its published figures
source: the README of TransferAttack, at commit 2663e4a
quoted: quoted/calibration-untargeted.csv
datasets: [nips2017]
attacks: [BPA]
victims: [VGG-16, Swin-T]
metric: adversarial_accuracy
# The library resizes the whole image to 224 px, and takes batches of 32.
test: {data.framing: mfclip, data.image_size: 224, data.batch_size: 32}
define:
  models:
    VGG-16: timm:vgg16.tv_in1k
    Swin-T: timm:swin_tiny_patch4_window7_224.ms_in1k
  attacks:
    BPA: {config: bpa, surrogate: "timm:resnet50.tv_in1k"}
notes: The source gives error rates on all 1,000 images. Each quoted figure here is 100 less that rate.
