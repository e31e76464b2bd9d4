"""A model run on edited versions of the user's own texts, which `audit` and `discover` share."""
