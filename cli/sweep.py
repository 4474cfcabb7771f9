"""`reflectune sweep`."""

from typing import Annotated

from typer import Option

from . import options as opt
from .output import label_of, print_footer, print_json, print_results, say


def command(
    program: opt.Program = "maps",
    data: opt.Data = "generated",
    depth: Annotated[str, Option(metavar="A..B", help="The depths to score, as in 0..3 or 0,1,3.")] = "0..3",
    lm: opt.Lm = None,
    api_base: opt.ApiBase = None,
    lm_option: opt.LmOptions = None,
    role_lm: opt.RoleLms = None,
    gate: opt.Gate = None,
    gate_samples: opt.GateSamples = None,
    style: opt.Style = None,
    zero_shot: opt.ZeroShot = False,
    program_option: opt.ProgramOptions = None,
    data_dir: opt.DataDir = None,
    level: opt.Level = None,
    subject: opt.Subject = None,
    question_column: opt.QuestionColumn = None,
    answer_column: opt.AnswerColumn = None,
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
    """Score each depth, on a file's rows or a named set's validation split, for the price of the deepest."""
    from ..data.sources import DataChoice
    from ..evaluation.logbook import count_tuned_on, paid_figures
    from ..experiments.verdicts import sample_size_warning, verdict
    from ..optimizers import sweep
    from .setup import ModelChoice, ProgramChoice, running

    depths = opt.parse_depths(depth)
    source = DataChoice(data, seed, data_dir, level, subject, question_column, answer_column)
    source.require_answers()
    with running(
        ProgramChoice(program, gate, gate_samples, None, style, zero_shot, program_option),
        ModelChoice(lm, api_base, lm_option, seed, fresh, role_lm),
    ) as chosen:
        split = split or ("validation" if source.is_named else None)
        problems = source.problems(split, rows=opt.parse_rows(rows), limit=limit)
        swept = sweep(chosen, problems, depths=depths, concurrency=concurrency, experiment=experiment)

    if as_json:
        trials = [{"params": trial.params, **trial.result.figures()} for trial in swept.trials]
        summary = {"trials": trials, "best": swept.best.params, "oracle": chosen.uses_oracle}
        scored = {"data": problems[0].source, "problems_tuned_on": count_tuned_on(chosen, problems)}
        return print_json({**summary, **scored, **paid_figures(swept.paid), "run_id": swept.run_id})
    print_results({label_of(trial.program): trial.result for trial in swept.trials})
    shallowest, deepest = swept.trials[0], swept.trials[-1]
    if deepest is not shallowest:
        say(f"Most accurate, and of equals the cheapest: depth {swept.best.program.depth}.")
        # The deepest was fixed in advance. Testing the best of several depths would overstate the evidence.
        paired = deepest.result.against(shallowest.result)
        say(f"Depth {deepest.program.depth}: {verdict(paired, f'depth {shallowest.program.depth}')}")
        if warning := sample_size_warning(paired):
            say(warning)
        elif paired.difference > 0 and len(chosen.roles()) > 1:
            say("Retrying alone gains too. To see what reflection adds, sweep --program resample under the same gate.")
    return print_footer(swept.paid, swept.run_id)
