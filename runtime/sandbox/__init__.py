"""Running model-written code apart from this process, its files, its environment and the network."""
