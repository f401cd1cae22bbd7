"""Features turn tokens and texts into integer ids."""

from pyseqlab.features.templates import GROUPS as GROUPS
