"""Social groups, and the grammar that swaps them and fills templates with them."""
