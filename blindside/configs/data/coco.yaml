# MS-COCO, as unlabelled images.
data:
  dataset: coco
