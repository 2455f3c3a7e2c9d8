"""What a trained model's held-out score depends on: which behaviours matter, and how it bears damage."""
