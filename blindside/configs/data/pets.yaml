# Oxford-IIIT Pet: 37 breeds of cat and dog.
data:
  dataset: pets
