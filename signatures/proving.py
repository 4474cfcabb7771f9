"""Signatures for writing a proof, reviewing it and writing it again."""

import dspy

# Stands in for a tailored prompt that came back empty or cut off.
PROOF_FALLBACK = "Justify each claim, cover every case, and prove both directions where two are needed."


class Prove(dspy.Signature):
    """Write a complete and rigorous solution. If the problem asks for an answer, state it and prove it. Justify every \
step, and say so plainly if a part is left unproved."""

    question: str = dspy.InputField()
    proof: str = dspy.OutputField(desc="the whole proof")


class ReviewProof(dspy.Signature):
    """Check this proof line by line. Name its first gap or false step, if it has one. Do not mend it."""

    question: str = dspy.InputField()
    attempt: str = dspy.InputField(desc="the proof to check")
    critique: str = dspy.OutputField(desc="a few sentences")
    verdict: str = dspy.OutputField(desc="correct or incorrect")


class ProofPrompt(dspy.Signature):
    """Write a two-sentence prompt for a student who must solve this problem with proof. Name the techniques that suit \
it, and the gap that proofs of this kind most often have. Do not solve it."""

    question: str = dspy.InputField()
    prompt: str = dspy.OutputField(desc="two sentences")


class ProveAgain(dspy.Signature):
    """Write the whole proof again, complete in itself. Mend what the critique rightly faults in the earlier attempt, \
or take another approach if that one cannot be mended."""

    question: str = dspy.InputField()
    attempt: str = dspy.InputField(desc="the earlier proof")
    critique: str = dspy.InputField()
    prompt: str = dspy.InputField(desc="what to watch for, if anything is given")
    proof: str = dspy.OutputField(desc="the whole proof")
