"""Reading arrays, tables and image folders."""
