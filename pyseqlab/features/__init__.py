"""From tokens to integer ids."""

from pyseqlab.features.templates import GROUPS as GROUPS
