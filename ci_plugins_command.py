"""The arguments of the `ci-plugins` command.

They stand outside the package, whose import loads causal-learn, so that --help answers at once.
"""

import argparse
import gc
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"ci-plugins: error: {message} (see {self.prog} --help)\n")


def _table_arguments() -> _Parser:
    parser = _Parser(add_help=False)
    parser.add_argument("table", type=Path, help="delimited text, Parquet, Excel, Stata or SPSS; - is standard input")
    add = parser.add_argument_group("reading the table").add_argument
    several: dict = {"nargs": "+", "action": "extend", "default": []}
    add("--types", **several, metavar="NAME=TYPE", help="continuous, binary, categorical, ordinal or count")
    add("--levels", **several, metavar="NAME=LOW,HIGH", help="a column's levels in their order, which makes it ordinal")
    add("--missing", **several, metavar="TEXT", help="further marks of a missing cell; age=98,99 for one column")
    add("--drop", **several, metavar="NAME", help="columns to leave out, or patterns such as 'lab_*'")
    add("--sheet", metavar="NAME", help="the sheet of a workbook that has several")
    add("--format", metavar="ENDING", help="such as dta or csv.gz (default: the file's ending, or else text)")
    add("--sep", help="the separator (default: detected)")
    add("--decimal", help="the decimal mark (default: a point, unless the file shows a comma)")
    add("--thousands", help="the thousands separator (default: none)")
    add("--encoding", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--skip", type=int, default=0, metavar="LINES", help="lines above the header (default: a title is found)")
    add("--skip-under", type=int, default=0, metavar="ROWS", help="rows under the header to leave out, such as units")
    add("--skip-footer", type=int, metavar="ROWS", help="rows at the end to leave out; 0 says that all are data")
    add = parser.add_argument_group("testing").add_argument
    add("--test", help="model_x_crt (default), regression_ci, e_value, shift_crt, or one of causal-learn's")
    add("--learner", choices=["linear", "spline"], help="for model_x_crt, e_value and the estimates of effects")
    add("--target", type=Path, metavar="FILE", help="a table from the population in question; implies shift_crt")
    add("--target-sheet", metavar="NAME", help="the target's sheet, if it is in a workbook")
    add("--target-skip-footer", type=int, metavar="ROWS", help="--skip-footer, for the target")
    add("--cluster", metavar="NAME", help="the column that groups dependent rows, such as a school or a patient")
    add("--sample-weight", metavar="NAME", help="the column of sampling weights")
    add(
        "--cache",
        dest="cache_path",
        type=Path,
        metavar="FILE",
        help="an SQLite file of answers, from which a stopped run resumes",
    )
    add("--seed", type=int)
    return parser


def _search_arguments() -> _Parser:
    parser = _Parser(add_help=False)
    add = parser.add_argument_group("searching").add_argument
    several: dict = {"nargs": "+", "action": "extend", "default": []}
    add("--algorithm", choices=["order", "pc", "fci"], help="fci allows hidden common causes (default: order)")
    add("--alpha", type=float, help="the level of each test (default: 0.01)")
    add("--tiers", **several, metavar="A,B", help="groups of columns, earliest first; NAME=A,B names one")
    add("--roots", **several, metavar="NAME", help="columns that no other column causes")
    add("--sinks", **several, metavar="NAME", help="columns that cause no other column")
    add("--required", **several, metavar="CAUSE,EFFECT", help="edges that must be there")
    add("--forbidden", **several, metavar="CAUSE,EFFECT", help="directions that must not be")
    add("--max-depth", type=int, metavar="N", help="the largest conditioning set")
    off: dict = {"action": "store_const", "const": False, "dest": "correct_missing"}
    add("--no-missing-correction", **off, help="trust the complete rows, even where missing cells may bias them")
    add("--plot", type=Path, metavar="FILE", help="save a picture: .png, .pdf or .svg")
    return parser


def _running_arguments() -> _Parser:
    parser = _Parser(add_help=False)
    add = parser.add_argument_group("running").add_argument
    add("--jobs", dest="n_jobs", type=int, metavar="N", help="worker processes")
    add("--quiet", action="store_true", help="show no progress")
    return parser


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="ci-plugins", description="Causal discovery on a table of mixed columns.")
    commands = top.add_subparsers(dest="command", required=True)
    table, search, running = _table_arguments(), _search_arguments(), _running_arguments()

    add = commands.add_parser("discover", parents=[table, search, running], help="find the graph").add_argument
    add("--out", type=Path, metavar="FILE", help="save the edges: .csv, .tsv, .dot or .graphml")
    add("--report", type=Path, metavar="FILE", help="save a report: one .html file that needs no network")
    add("--stability", action="store_true", help="also show how often each edge comes up in half of the rows")
    add("--fdr", type=float, metavar="RATE", help="also list the edges that stand at this false discovery rate")

    add = commands.add_parser("test", parents=[table], help="test two columns for independence").add_argument
    add("x")
    add("y")
    add("--given", nargs="+", action="extend", default=[], metavar="NAME", help="columns to condition on")

    add = commands.add_parser("effect", parents=[table, search, running], help="bound a causal effect").add_argument
    add("cause")
    add("effect")
    add("--method", default="resampled", help="resampled (default), exact, exact_pair, lrt, lrt_heuristic, split_lrt")
    add("--level", type=float, default=0.95, help="the confidence level (default: 0.95)")
    add("--contrast", nargs=2, metavar=("A", "B"), help="two levels of the cause: the mean under B less that under A")
    add("--outcome-level", metavar="LEVEL", help="the level of the effect whose probability is wanted")
    add("--population", choices=["all", "treated", "overlap"], help="the rows that the effect is for (default: all)")
    add("--scale", choices=["difference", "ratio"], help="how the two means are compared (default: difference)")
    add("--adjust", nargs="*", action="extend", metavar="NAME", help="adjust for these columns, with no search")
    add("--graph", nargs="+", action="extend", metavar="CAUSE,EFFECT", help="your DAG's edges, or its file; no search")
    add("--balance", type=Path, metavar="FILE", help="save a picture of the arms' balance")
    add("--sensitivity", action="store_true", help="also say how strong a hidden confounder would have to be")

    add = commands.add_parser(
        "check", parents=[table, running], help="test your own DAG against the table"
    ).add_argument
    add("graph_file", type=Path, metavar="graph", help="a dagitty or DOT file")
    add("--alpha", type=float, help="the chance of any false violation, if the graph is true (default: 0.05)")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        gc.disable()  # the imports make many objects and no garbage, so collecting would only cost time
        from ci_plugins.cli.commands import run

        gc.freeze()
        gc.enable()
        return run(arguments)
    except KeyboardInterrupt:
        advice = "Run it again to resume." if arguments.cache_path else "With --cache FILE a stopped run resumes."
        print(f"ci-plugins: interrupted. {advice}", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
