"""Compares Tenon with formulas that NumPy computes in more digits and range than any dtype has.

A `Case` joins a formula to the operators and importers that should compute it. Each of those runs
in every float dtype and mode, on every pattern of hurtful inputs, and `judge` weighs each element
by its own size and conditioning.
"""
