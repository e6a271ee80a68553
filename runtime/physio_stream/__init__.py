"""Live heart, stress and sleep apnea estimates from wearable sensors."""
