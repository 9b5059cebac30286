"""How well the measurements of each carotid agree with those of true masks or of a reader."""
