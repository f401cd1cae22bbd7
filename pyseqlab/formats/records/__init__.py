"""Read records: the objects of JSON, the rows of a DataFrame, and the examples of marked-up text.

A container yields them (`containers.py`), a tool's habits say which count (`tools.py`), and their keys get
roles once for the whole corpus (`keys.py`).
"""
