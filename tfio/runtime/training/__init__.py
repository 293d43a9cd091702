"""Trees of variables: holding, updating, saving and restoring them."""
