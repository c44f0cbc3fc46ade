"""What datasets and tasks are, how they depend on one another, and whom a fault hurts."""
