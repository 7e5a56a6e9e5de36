import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from made_up_results import results
from programs import need

from preflab import InputError, plots, stats
from preflab.data.tables import read_table
from preflab.runs.markup import to_html

NAMES = [r"\input{x} $a_b^c$ 5% #1 & ~", "[2em] <b>|*x*</b>", "=1+1", "--lr `a` ![x](y)"]


def test_figures_keep_their_text_and_come_out_the_same_every_time(tmp_path):
    for name in "ab":
        figure = plots.plot_scores(stats.final_scores(results({name: [[1, 2]] for name in NAMES})))
        plots.export_figure(figure, tmp_path / f"{name}.svg", tmp_path / f"{name}.pdf")
    assert set(NAMES) <= set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert pdf == (tmp_path / "b.pdf").read_bytes()
    assert (tmp_path / "a.svg").read_text() == (tmp_path / "b.svg").read_text()
    with pytest.raises(InputError, match="'eps' is unknown"):
        plots.export_figure(figure, tmp_path / "a.eps")


@pytest.fixture
def exported(tmp_path):
    for kind in ("tex", "md", "csv"):
        plots.export_table(
            pd.DataFrame({"the_name": NAMES, "value": [-1.5, 2, 3, 4]}), tmp_path / f"t.{kind}"
        )
    return tmp_path


def test_tables_keep_their_text(exported):
    assert (exported / "t.tex").read_text().splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"the\_name & value \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} \$a\_b\textasciicircum{}c\$ 5\% \#1 \& \textasciitilde{} & $-$1.5 \\",
        r"{[}2em] \textless{}b\textgreater{}\textbar{}{*}x{*}\textless{}/b\textgreater{} & 2 \\",
        r"=1+1 & 3 \\",
        r"-{}-lr \textasciigrave{}a\textasciigrave{} !{[}x](y) & 4 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    page = ElementTree.fromstring(to_html((exported / "t.md").read_text(), exported))
    assert [row[0].text for row in page.find("tbody")] == NAMES
    assert read_table(exported / "t.csv")["the_name"].tolist() == NAMES
    assert "'=1+1" in (exported / "t.csv").read_text()


def test_latex_typesets_the_table(exported):
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t.tex}\end{document}"
    command = [need("pdflatex"), "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", document]
    done = subprocess.run(command, cwd=exported, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout
