"""The restricted master problem: the best output weights for a finite pool of neurons."""
