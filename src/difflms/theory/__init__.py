"""Mean and mean-square behaviour in closed form."""
