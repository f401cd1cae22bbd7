"""From tokens to integer ids."""
