"""What every tier needs: the form under test, its tensors, and ways to compare results."""
