"""The one flexible regression behind every test, effect and monitor."""
