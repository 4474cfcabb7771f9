"""Our own searches over a program. Each is a file that defines `SEARCH`."""

# To register a search, add its file's name here.
NAMES = ("reflection", "styles", "variety", "scorer", "depths", "stopping", "escalation")
