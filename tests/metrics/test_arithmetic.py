"""The exact arithmetic check: what it flags and repairs, and above all what it leaves alone."""

import json
import time
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflectune.metrics.arithmetic import Slip, check_arithmetic, repaired

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

# A sentence with a gap, a wrong result for the gap, and the right one.
RESULTS = [
    ("She has 3 + 4 = @ pens.", "8", "7"),
    ("3 boxes * $4/box = $@", "13", "12"),
    ("That is 6 x 7 = @.", "48", "42"),
    ("So 12 \u00d7 3 \u2212 8 ÷ 2 = @", "14", "32"),
    ("The tip is 20% of $50 = $@.", "12", "10"),
    ("He eats 3/4 of 20 = @ grapes.", "16", "15"),
    ("$1,200 + $2,350 = $@ in all", "3,450", "3,550"),
    ("$2.50 * 3 = $@", "7.00", "7.50"),
    ("10 / 3 = @", "3.43", "3.33"),
    ("100 / 7 ≈ @", "17.1", "14.29"),
    ("15/60 = @%", "20", "25"),
    ("0.4 * 100 = @%", "45", "40"),
    ("1/2 + 1/3 = @", "2/5", "5/6"),
    ("1/2 + 1/2 = @", "1/4", "1"),
    ("6/8 = @", "2/3", "3/4"),
    ("2 1/2 + 1½ = @ cups", "5", "4"),
    ("3² + 4² = @", "49", "25"),
    ("2**5 = @", "10", "32"),
    ("√144 + sqrt(25) = @", "13", "17"),
    ("5! = @", "100", "120"),
    ("3 - 8 = @", "5", "-5"),
    ("- Total: 3 + 4 = **@**", "8", "7"),
    ("2. 5 * 5 = @", "20", "25"),
    ("She keeps the rest (9 - 4 = @).", "6", "5"),
    ("2 * $0.10 = $@ (in coins)", "0.30", "0.20"),
    ("3 (red) + 4 (blue) = @ (all)", "8", "7"),
    ("2 hours * 60 minutes/hour = @ minutes", "130", "120"),
    ("If each costs $3, she needs 4 * 3 = @ dollars.", "15", "12"),
    ("We have 1 + 1 = 2 and 2 * 3 = @.", "5", "6"),
    ("3 + 4 = 7 * 2 = @", "15", "14"),
    ("He has 3*4 = $<<3*4=@>>@ left.", "13", "12"),
    ("x = 2 * (3 + 4) = 2 * 7 = @", "15", "14"),
    (r"\[ \frac{1}{2} + \frac13 = \boxed{@} \]", r"\frac{2}{5}", r"\frac{5}{6}"),
    (r"So $2\frac{1}{2} \cdot 4 = @$.", "8", "10"),
    (r"\( \left(2 + 3\right)^{2} = @ \)", "13", "25"),
    (r"$\sqrt[3]{27} + 8^{2/3} + \binom{5}{2} = @$", "18", "17"),
    (r"\(3 \text{ cm} \times 4 \text{ cm} = @ \text{ cm}^2\)", "14", "12"),
    (r"$\$1{,}000 \times 12\% \times 10 = \$@$", "1{,}300", "1{,}200"),
    ("\\begin{align*}\ny &= 2 \\cdot 5 + 1 \\\\\n&= 10 + 1 \\\\\n&= @\n\\end{align*}", "12", "11"),
    ("\\[ 6 \\times 7 \\]\n\\[ = @ \\]", "41", "42"),
]

SILENT = {
    "variables": [
        "2x + 3 = 7",
        "x + 3 * 4 = 20",
        "3 + 4 = 2y",
        "3 + 4 = 2 * n",
        "f(2 + 3) = 7",
        "2 + 3 = 2\\pi",
        "3 * 4 = 2 AB",
        "2 + 3 xy = 8",
    ],
    "functions": [r"\log(2 * 4) = 3", "gcd(12, 9 + 9) = 6", r"\text{Var}(1 + 2) = 0", r"\sin 10 + 20 = 0.5"],
    "fragments": [
        "Half of 10 + 2 = 7",
        "twice 3 + 4 = 10",
        "5 more than 3 * 2 = 11",
        "2 and 1/2 * 4 = 10",
        "Add 5 to 3 * 2 = 11",
        "1 + 2 + ... + 9 + 10 = 55",
        "the total - 3 + 4 = 10",
        "5 +\n3 * 4 = 17",
        "$x$ + 3 * 4 = 20",
        "3 * 4 = 10 plus 2",
        "2 * 30 = 6 times 10",
        "3 squared + 1 = 10",
        r"7/9 * 10 = 0.\overline{7} * 10",
    ],
    "labels": ["Day 2 = 14", "pages 1-5 = 20", "20% = 12", "1/4 = 20", "2 adults + 3 children = $40"],
    "conversions": [
        "2 hours = 120 minutes",
        "2 hours + 30 minutes = 150 minutes",
        "90 + 30 = 2 hours",
        "60 mph * 30 minutes = 30 miles",
        "100 + 50 = 2 hours 30 minutes",
        "25 cents * 4 = $1",
        "3 dimes + 2 dimes = $0.50",
        "2 pairs + 3 pairs = 10 socks",
        "1/2 cup = 8 spoons",
        "500,000 * 4 = 2 million",
        "In thousands, 5 * 3 = $15,000",
        "11 + 3 = 2 pm",
        "350° + 20° = 10°",
    ],
    "percentages": ["20/50 * 100 = 40%", "20/50 * 100% = 40", "50 + 10% = 55", "100% - 20% = 80"],
    "other arithmetic": [
        r"$5 + 4 = 2 \pmod{7}$",
        "Working modulo 7, 5 + 4 = 2.",
        "In base 8, 5 + 4 = 11.",
        "$5_8 + 4_8 = 11_8$",
        "4 * 3 = 2(4) + 3(3) = 17",
    ],
    "whole items": ["17 / 5 = 3 remainder 2", "17 ÷ 5 = 3 R 2", "10 / 3 = 4 buses", "10 / 3 = 3 full boxes"],
    "running chains": ["3 + 4 = 7 * 2 = 14", "3 + 4 = 2 * 7 = 14", "9 + 16 = √25 = 5", "x = 3 + 4 = 7!"],
    "not asserted": [
        "Check whether 2 + 3 = 6.",
        "Is 2 + 3 = 6?",
        "If 2 + 3 = 6 we are done.",
        "Then 2 + 3 = 6, a contradiction.",
        "So 2 * 4 = 9. This is not true.",
        "It is false that 2 + 2 = 5.",
        "Substituting gives 2(3) + 1 = 8.",
    ],
    "rounding": [
        "2/3 = 0.67",
        "2/3 = 0.66",
        "-2/3 = -0.66",
        "1/3 = 33.3%",
        "0.33 * 300 = 100",
        "16.7 * 60 = 1000",
        "3.14 * 100 = 314.16",
        "49 * 21 ≈ 1000",
        "It is about 398 + 405 = 800.",
        "2^20 = 1.05 * 10^6",
        "0.1 + 0.2 = 0.30000000000000004",
    ],
    "ambiguous": ["6/2(1+2) = 1", "6!/3!3! = 20", "1/2 / 1/4 = 2", "5!! = 15", "2 * $0.10 = $0.20 (20 cents)"],
    "no rational value": ["1/0 = 5", "√2 * 3 = 5", "0^0 = 2", "(-8)^(1/2) = 3", "9^9^9 = 1", "1000000! = 1"],
}


@pytest.mark.parametrize(("sentence", "wrong", "right"), RESULTS)
def test_a_wrong_result_is_flagged_and_repaired(sentence, wrong, right):
    flawed, sound = sentence.replace("@", wrong), sentence.replace("@", right)
    assert [(slip.stated, slip.value) for slip in check_arithmetic(flawed)] == [(wrong, right)]
    assert repaired(flawed) == sound
    assert check_arithmetic(sound) == []


@pytest.mark.parametrize("step", [step for steps in SILENT.values() for step in steps])
def test_it_is_silent_where_the_writer_may_be_right(step):
    assert check_arithmetic(step) == []
    assert repaired(step) == step


def test_slips_come_in_order_with_their_equations_as_written():
    step = "First 2 x 3 = 5 eggs. Then 10 - 1 = 8."
    assert check_arithmetic(step) == [Slip("2 x 3 = 5", "5", "6"), Slip("10 - 1 = 8", "8", "9")]
    assert repaired(step) == "First 2 x 3 = 6 eggs. Then 10 - 1 = 9."


@pytest.mark.parametrize(
    ("step", "mended"),
    [
        ("2 * (3 + 4) = 2 * 8 = 16", "2 * (3 + 4) = 14 = 14"),
        ("2 * (3 + 4) = 2 * 8 = 17", "2 * (3 + 4) = 14 = 14"),
        (r"$2 \cdot 7 = \left(3 + 5\right) \cdot 2 = \boxed{16}$", r"$2 \cdot 7 = 14 = \boxed{14}$"),
    ],
)
def test_a_slip_inside_a_chain_is_repaired_to_its_end(step, mended):
    assert repaired(step) == mended
    assert check_arithmetic(mended) == []


@pytest.mark.parametrize(
    "piece",
    ["(", "9", "9^", "1+", "1=", "$", "$1 ", "\\frac{", "\\text{", "\\begin{", "2 cats ", "199!/198!=199. ", "-"],
)
def test_long_and_deep_text_is_quick(piece):
    started = time.process_time()
    assert check_arithmetic(piece * (5000 // len(piece)) + " = 1") == []
    assert time.process_time() - started < 2


SPELLINGS = [
    {"+": "{} + {}", "-": "{} - {}", "*": "{} * {}", "/": "{} / {}", "()": "({})", "=": "So {} = {}."},
    {"+": "{}+{}", "-": "{}\u2212{}", "*": "{} \u00d7 {}", "/": "{} ÷ {}", "()": "[{}]", "=": "Total: {} = {}"},
    {
        "+": "{} + {}",
        "-": "{} - {}",
        "*": r"{} \cdot {}",
        "/": r"\dfrac{{{}}}{{{}}}",
        "()": r"\left({}\right)",
        "=": r"\[ {} = \boxed{{{}}} \]",
    },
]
numbers = st.integers(1, 5000)
trees = st.recursive(numbers, lambda inner: st.tuples(st.sampled_from("+-*/"), inner, inner), max_leaves=4)


def written(tree, spelling, separator):
    """The text and the value of a calculation."""
    if isinstance(tree, int):
        return f"{tree:,}".replace(",", separator), Fraction(tree)
    sign, *operands = tree
    (left, first), (right, second) = (written(operand, spelling, separator) for operand in operands)
    sign = "+" if sign == "/" and not second else sign
    value = {"+": first + second, "-": first - second, "*": first * second, "/": first / (second or 1)}[sign]
    return spelling["()"].format(spelling[sign].format(left, right)), value


@seeded
@given(st.sampled_from("+-*/"), trees, trees, st.sampled_from(SPELLINGS), st.sampled_from(["", ","]))
def test_a_true_equation_passes_and_a_perturbed_one_does_not(sign, left, right, spelling, separator):
    text, value = written((sign, left, right), spelling, separator)
    assert check_arithmetic(spelling["="].format(text, value)) == []
    if abs(value) >= 1:
        assert check_arithmetic(spelling["="].format(text, f"{float(value):.3f}")) == []
    wrong = str(int(value) - 2)
    flawed = spelling["="].format(text, wrong)
    assert [slip.stated for slip in check_arithmetic(flawed)] == [wrong]
    assert check_arithmetic(repaired(flawed)) == []


PIECES = [
    *"0127.,+-*/^!%=≈(){}[]$x½²√ \n",
    *["10", "0.33", " = ", " of ", " hours ", "<<", ">>", r"\frac", r"\sqrt", r"\binom", r"\text{", r"\(", r"\)"],
]


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_changed_only_if_it_has_a_slip(step):
    slips = check_arithmetic(step)
    assert all(slip.equation in step and slip.stated in slip.equation for slip in slips)
    assert (repaired(step) != step) == bool(slips)


@pytest.mark.parametrize("name", ["gsm8k", "math"])
def test_it_flags_at_most_two_percent_of_sound_solutions(shared_data, name):
    rows = json.loads((shared_data / "processbench" / f"{name}.json").read_text(encoding="utf-8"))
    flagged = [any(map(check_arithmetic, row["steps"])) for row in rows if row["label"] == -1]
    assert len(flagged) > 100
    assert sum(flagged) <= 0.02 * len(flagged)
