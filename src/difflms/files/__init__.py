"""All reading and writing: experiment files, graphs, tables and stored results."""
