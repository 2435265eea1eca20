"""What the statistical theory prescribes and measures: schedules and local complexity."""
