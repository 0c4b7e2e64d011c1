# A trained generator. Give it --model.generator FILE.
model:
  attack: null
