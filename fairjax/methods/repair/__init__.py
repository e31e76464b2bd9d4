"""The method behind `repair`: it adapts its templates, its loss and its quality measure to the kind of model."""
