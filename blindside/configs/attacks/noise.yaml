# The control alone: random signs at the full budget. Every other attack adds it by itself.
model:
  attack:
    class_path: blindside.attacks.Noise
