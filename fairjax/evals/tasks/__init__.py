"""Tasks as data: a YAML file says what to ask about each row, and how answers become metrics."""
