"""The compiled program that comes with the package. `NOTICE` credits the source of its exemplars."""

from pathlib import Path

NAME = "maps-gsm8k"
FILE = Path(__file__).with_name(f"{NAME}.json")
DESCRIPTION = "MAPS, compiled for the default model on GSM8K's word problems. `solve` uses it on that model."
