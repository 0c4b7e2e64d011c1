"""Attacks: clean images in, deliverable adversarial images out."""

from blindside.attacks.base import Attack, Task
from blindside.attacks.controls import Noise
from blindside.attacks.generative import GeneratorAttack

__all__ = ["Attack", "GeneratorAttack", "Noise", "Task"]
