"""What a phantom is made of. Lengths are millimetres, and values are Hounsfield units.

Structures are laid out in an upright, straight body of average size, which `Posture` then bends.
There x runs to the left from the midline, y runs backwards with the vertebral bodies at 12, and z
runs up from the usual level of the carotid bifurcations.
"""
