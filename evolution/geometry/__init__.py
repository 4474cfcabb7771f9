"""The built-in tasks: the moving sofa, the happy ending problem, and packing polygons."""
