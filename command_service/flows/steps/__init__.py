"""What each type of step does with a batch."""
