"""Models as graders of final answers and of proofs, after IMO-Bench (Luong et al., 2025)."""
