"""`reflectune evaluate`."""

from . import options as opt
from .output import label_of, print_footer, print_json, print_results


def command(
    program: opt.Program = "maps",
    data: opt.Data = "generated",
    lm: opt.Lm = None,
    api_base: opt.ApiBase = None,
    lm_option: opt.LmOptions = None,
    gate: opt.Gate = None,
    gate_samples: opt.GateSamples = None,
    depth: opt.Depth = None,
    style: opt.Style = None,
    zero_shot: opt.ZeroShot = False,
    split: opt.Split = None,
    rows: opt.Rows = None,
    limit: opt.Limit = None,
    seed: opt.Seed = 0,
    concurrency: opt.Concurrency = 16,
    fresh: opt.Fresh = False,
    experiment: opt.Experiment = None,
    config: opt.Config = None,
    as_json: opt.Json = False,
) -> None:
    """Score a program on a file's rows, or on a named set's test split."""
    from ..data.sources import load_problems
    from ..evaluation import evaluate
    from ..evaluation.logbook import paid_figures
    from .setup import ModelChoice, ProgramChoice, running

    with running(
        ProgramChoice(program, gate, gate_samples, depth, style, zero_shot),
        ModelChoice(lm, api_base, lm_option, seed, fresh),
    ) as chosen:
        problems = load_problems(data, split, rows=opt.parse_rows(rows), limit=limit, seed=seed)
        result = evaluate(chosen, problems, concurrency=concurrency, experiment=experiment)

    if as_json:
        print_json({**result.figures(), **paid_figures(result.paid), "run_id": result.run_id})
    else:
        print_results({label_of(chosen): result})
        print_footer(result.paid, result.run_id)
