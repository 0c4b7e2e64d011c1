"""The papers' networks with no rewrite at all: the baselines. Tests hold them equal to the product's."""
