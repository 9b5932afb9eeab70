"""A site's real error rates, from the calls that it confirmed."""
