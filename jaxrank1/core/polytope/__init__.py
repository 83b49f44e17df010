"""The vertices of the polyhedron of models that lie under an array."""
