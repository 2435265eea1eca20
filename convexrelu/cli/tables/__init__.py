"""Tables as people save them.

`grid` splits a file into cells, `header` and `layout` find the table among them, `roles` picks its
columns, `cells` and `encoding` turn them into numbers, and `dataset` puts those together.
"""
