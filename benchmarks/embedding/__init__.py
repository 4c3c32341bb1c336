"""The speed of the estimates of the delay and the dimension."""
