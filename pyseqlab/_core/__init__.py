"""The kernels under the decoder, the vector primitives and compiled memory."""
