"""The linear model, and its two trainers: the perceptron and the CRF."""
