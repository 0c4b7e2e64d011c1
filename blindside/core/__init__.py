"""Small concepts that every layer shares: the budget, class names, seeds, precision and safe writing."""
