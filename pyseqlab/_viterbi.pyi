# Other Cython modules use this one through _viterbi.pxd. It has nothing for Python.
