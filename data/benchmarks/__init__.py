"""Published benchmarks, from the Hugging Face hub or from their publishers' files."""
