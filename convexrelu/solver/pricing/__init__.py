"""Pricing: find the neurons that the restricted master is missing."""
