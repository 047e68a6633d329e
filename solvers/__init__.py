"""The best action for given weights. Knows nothing of learning, storage or HTTP."""
