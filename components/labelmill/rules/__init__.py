"""What is measured of each rule, and the verdicts on it."""
