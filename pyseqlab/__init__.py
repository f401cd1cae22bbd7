"""Fast, exact sequence labelling on an ordinary CPU."""
