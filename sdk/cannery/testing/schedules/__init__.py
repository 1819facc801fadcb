"""`explore`: a scenario under every order and fault that mainnet allows."""
