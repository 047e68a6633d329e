"""The last step of the model where a decision has one reward in all: each item's part in that reward.

The cells, the weighing of rewards and the level are those of `model/`. In place of a mean for each item, a
Bayesian regression gives a joint Gaussian posterior over the items and their pairs.
"""
