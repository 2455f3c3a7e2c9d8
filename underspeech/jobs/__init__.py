"""What all jobs share: their plans, the runner, locks and devices."""
