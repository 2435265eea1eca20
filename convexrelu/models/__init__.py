"""Fits without their data: scaling, model files, and verifying them."""
