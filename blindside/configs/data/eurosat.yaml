# EuroSAT, RGB edition: 10 kinds of land cover.
data:
  dataset: eurosat
