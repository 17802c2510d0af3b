"""Reads a vocabulary from the files and the objects of tokenizers, without any framework.

Each reader returns the arguments of a `Vocabulary`, as far as its source states them.
"""
