"""The partial-activation LP: as named arrays, in Pyomo, in GLPK, and in the paper's textbook form."""
