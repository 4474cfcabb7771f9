"""What comes with the package: a compiled program, whose exemplars `NOTICE` credits, and the tour's recording."""

from pathlib import Path

NAME = "maps-gsm8k"
FILE = Path(__file__).with_name(f"{NAME}.json")
DESCRIPTION = "MAPS, compiled for the default model on GSM8K's word problems. `solve` uses it on that model."
RECORDING = Path(__file__).with_name("smollm2-samples.jsonl")
