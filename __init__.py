"""Reflectune compiles math-reasoning programs for your model. Its names load on first use."""

from typing import TYPE_CHECKING

from .runtime.environment import turn_off_telemetry
from .runtime.lazy import lazy_names

turn_off_telemetry()

if TYPE_CHECKING:
    from .data import load_problems
    from .evaluation import estimate_pass, evaluate, evaluate_judge, evaluate_verifier, evolve_task, trace
    from .evolution import CustomTask, make_task
    from .experiments import compare, estimate_study, rank_table, robustify, run_study, write_report
    from .metrics import AnswerAutoGrader, ProofAutoGrader, TooLongError, Verdict, answer_feedback, answer_match, grade
    from .modules import (
        MAPS,
        Agreement,
        Baseline,
        CoT,
        CustomStrategy,
        Evolve,
        MultiAgent,
        Oracle,
        ProgramGate,
        ProgramOfThought,
        Prover,
        Reflexion,
        Resample,
        Scorer,
        SelfConsistency,
        SelfReflection,
        Teacher,
        TextGrad,
        TextualVerifier,
        Verifier,
        VerifierGate,
        load,
        save,
    )
    from .optimizers import JudgeTuner, ReflectionTuner, VerifierTuner, sweep
    from .runtime import LM, Budget, BudgetExceeded, InputError, JudgeError, MathAdapter, ModelError, ReflectuneError
    from .serving import create_app

__all__ = [
    "LM",
    "MAPS",
    "Agreement",
    "AnswerAutoGrader",
    "Baseline",
    "Budget",
    "BudgetExceeded",
    "CoT",
    "CustomStrategy",
    "CustomTask",
    "Evolve",
    "InputError",
    "JudgeError",
    "JudgeTuner",
    "MathAdapter",
    "ModelError",
    "MultiAgent",
    "Oracle",
    "ProgramGate",
    "ProgramOfThought",
    "ProofAutoGrader",
    "Prover",
    "ReflectionTuner",
    "ReflectuneError",
    "Reflexion",
    "Resample",
    "Scorer",
    "SelfConsistency",
    "SelfReflection",
    "Teacher",
    "TextGrad",
    "TextualVerifier",
    "TooLongError",
    "Verdict",
    "Verifier",
    "VerifierGate",
    "VerifierTuner",
    "answer_feedback",
    "answer_match",
    "compare",
    "create_app",
    "estimate_pass",
    "estimate_study",
    "evaluate",
    "evaluate_judge",
    "evaluate_verifier",
    "evolve_task",
    "grade",
    "load",
    "load_problems",
    "make_task",
    "rank_table",
    "robustify",
    "run_study",
    "save",
    "sweep",
    "trace",
    "write_report",
]
__getattr__ = lazy_names(
    __name__,
    {
        ".data": ("load_problems",),
        ".evaluation": ("evaluate_judge", "estimate_pass", "evaluate", "evaluate_verifier", "evolve_task", "trace"),
        ".evolution": ("CustomTask", "make_task"),
        ".experiments": ("compare", "estimate_study", "rank_table", "robustify", "run_study", "write_report"),
        ".metrics": (
            "AnswerAutoGrader",
            "TooLongError",
            "ProofAutoGrader",
            "Verdict",
            "answer_feedback",
            "answer_match",
            "grade",
        ),
        ".modules": (
            "Agreement",
            "Baseline",
            "CoT",
            "CustomStrategy",
            "Evolve",
            "MAPS",
            "MultiAgent",
            "Oracle",
            "ProgramGate",
            "ProgramOfThought",
            "Prover",
            "Reflexion",
            "Resample",
            "Scorer",
            "SelfConsistency",
            "SelfReflection",
            "Teacher",
            "TextGrad",
            "TextualVerifier",
            "Verifier",
            "VerifierGate",
            "load",
            "save",
        ),
        ".optimizers": ("JudgeTuner", "ReflectionTuner", "VerifierTuner", "sweep"),
        ".runtime": (
            "JudgeError",
            "LM",
            "Budget",
            "BudgetExceeded",
            "InputError",
            "MathAdapter",
            "ModelError",
            "ReflectuneError",
        ),
        ".serving": ("create_app",),
    },
)


def __dir__() -> list[str]:
    return __all__
