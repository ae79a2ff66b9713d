"""What happens to tensors between their files and an output."""
