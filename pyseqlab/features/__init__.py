"""Features turn tokens into integer ids."""

from pyseqlab.features.templates import GROUPS as GROUPS
