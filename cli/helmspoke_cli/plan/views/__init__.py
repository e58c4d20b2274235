"""Turns a `Plan` into text, Markdown or JSON. Nothing here reads or prints.

`diff` lays out the changes to objects, and `phrases` has the words that the three forms share.
`comment` cuts the Markdown to size.
"""
