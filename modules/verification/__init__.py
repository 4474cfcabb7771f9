"""TextualVerifier (Situmorang et al., 2025): checking and repairing a solution step by step."""
