"""What a current, a tensor, and walls that let things pass add to the stiffness."""
