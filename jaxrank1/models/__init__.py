"""What a model is: a family of tables, and the axes in whose levels it holds separately."""
