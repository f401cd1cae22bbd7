# Other Cython modules use this one through _forward.pxd. It has nothing for Python.
