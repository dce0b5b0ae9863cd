"""The methods that carry a state through time, and the choice among them."""
