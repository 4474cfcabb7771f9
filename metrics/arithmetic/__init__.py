"""An exact check of the equations in a step, which costs no model call."""
