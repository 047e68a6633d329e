"""Rules across decisions: their counts, and the prices that steer choices towards them."""
