"""Site-specific correction of weather-model wind forecasts."""
