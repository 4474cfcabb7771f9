"""NSGA-II, its long-term memory, and the search over candidates for a task with an evaluator."""
