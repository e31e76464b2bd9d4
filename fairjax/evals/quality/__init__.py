"""How well a model does its job, which every result on bias needs beside it."""
