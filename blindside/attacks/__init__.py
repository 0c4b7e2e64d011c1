"""Attacks: clean images in, deliverable adversarial images out."""

from blindside.attacks.base import Attack, Task
from blindside.attacks.bound import BoundAttack
from blindside.attacks.controls import Noise
from blindside.attacks.generative import GeneratorAttack
from blindside.attacks.iterative import Iterative

__all__ = ["Attack", "BoundAttack", "GeneratorAttack", "Iterative", "Noise", "Task"]
