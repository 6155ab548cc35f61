"""Code for the arguments that are a language of their own, which a table's patterns cannot describe.

A handler takes a `Call`, notes what it finds, and returns the program's output if it knows it.
"""
