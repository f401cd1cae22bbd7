"""UTF-8, interned strings and the spelling of words."""
