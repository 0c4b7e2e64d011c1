# Your own images: in class folders, with a labels.csv, or unlabelled.
data:
  dataset: folder
