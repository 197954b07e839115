"""Tables stay readable in pdfLaTeX and in a narrow terminal."""

from mce_envs.baselines.reporting import exports, terminal
from mce_envs.baselines.reporting.columns import LEARNER, Column, Table


def test_greek_letters_become_mathematics_in_latex():
    text = exports.latex(Table("Roads", [LEARNER], [{"learner": "Ours (α=1, λ, Δ)"}]))
    assert r"Ours ($\alpha$=1, $\lambda$, $\Delta$)" in text
    assert r"\label{tab:roads-" in text


def test_numbers_stay_whole_in_a_narrow_terminal(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "40")
    numbers = [f"-{k}2345.67" for k in range(1, 8)]
    columns = [LEARNER, *(Column(number, number, format=".7g") for number in "abcdefg")]
    row = dict(zip("abcdefg", map(float, numbers), strict=True), learner="Ours")
    terminal.show_table(Table("run", columns, [row]))
    shown = capsys.readouterr().out
    assert all(number in shown for number in numbers)
