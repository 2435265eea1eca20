"""Tables as people save them. What a file leaves in doubt is refused, with the option that settles it.

`grid` splits a file into cells, `layout` finds the header among them, `table` holds the named
columns, `numbers` and `columns` give them values, and `dataset` gives each its part.
"""
