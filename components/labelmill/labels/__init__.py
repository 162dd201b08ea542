"""What the models say of rows: scores, denoised labels, explanations and the labelling queue."""
