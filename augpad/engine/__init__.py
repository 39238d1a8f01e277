"""Plans, boundary rules and executors. Knows neither images nor randomness."""
