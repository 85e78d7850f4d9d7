"""Makes docs/images/run.svg and report.png from a real run of scripted agents.

Run it from the top of the checkout, with Chromium installed: python -m scripts.make_pictures
"""

import tempfile
from html import escape
from itertools import groupby
from pathlib import Path

from tests.project import Project
from tests.report.page.browser import chromium
from tests.terminal import Terminal

IMAGES = Path(__file__).parents[1] / "docs/images"
COLUMNS, ROWS = 92, 25
CELL_WIDTH, CELL_HEIGHT, MARGIN, TITLE_BAR = 8.4, 19, 16, 34
COLOURS = {"green": "#7ee787", "red": "#ff7b72", "brown": "#e3b341", "cyan": "#79c0ff"}

# ID: title, the seconds that its agent sleeps, blockers.
TASKS = {
    "schema": ("Add the orders table", 2, ""),
    "money": ("Round prices to whole cents", 3, ""),
    "login": ("Rate-limit the login form", 4, ""),
    "logging": ("Log each request as JSON", 3, ""),
    "deps": ("Drop the unused dependencies", 2, ""),
    "health": ("Add a health endpoint", 5, ""),
    "list": ("List a customer's orders", 4, "schema"),
    "create": ("Create an order", 4, "schema money"),
    "export": ("Export orders as CSV", 9, "schema"),
    "search": ("Search products by name", 7, ""),
    "refund": ("Refund an order", 6, "create"),
    "email": ("Send a receipt by email", 5, "create"),
    "paging": ("Page through long lists", 6, "list"),
    "tax": ("Add sales tax by region", 3, "money"),
    "admin": ("Show orders in the admin view", 4, "paging refund"),
    "docs": ("Document the orders API", 3, "paging email"),
}
# The first attempt at `login` fails the check, and so does every attempt at `tax`.
AGENT = """sleep "$(cat "$SCRATCH/$LANES_TASK_ID")"
case $LANES_TASK_ID-$LANES_ATTEMPT in
    login-1 | tax-*) echo "broken $LANES_ATTEMPT" ;;
    *) echo works ;;
esac > "$LANES_TASK_ID.txt"
echo "A scripted agent wrote $LANES_TASK_ID.txt."
"""


def prepare(root: str) -> Project:
    project = Project(root, "shop")
    project.commit({"test.sh": "sleep 1; ! grep -s broken *.txt\n"})
    command = project.script("agent.sh", AGENT)
    project.commit({"lanes.toml": f'check = "sh test.sh"\n[agents.scripted]\ncommand = ["{command}"]\n'})
    for name, (_, seconds, _) in TASKS.items():
        (project.scratch / name).write_text(str(seconds))
    project.board(
        *({"id": name, "title": title, "blocked_by": on.split()} for name, (title, _, on) in TASKS.items())
    )
    return project


def as_svg(terminal: Terminal, title: str) -> str:
    rows = len("\n".join(terminal.rows).rstrip().splitlines())
    width, height = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, rows * CELL_HEIGHT + TITLE_BAR + MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-size="14" fill="#e6edf3" '
        "font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\">",
        f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>',
        f'<text x="{MARGIN}" y="24" fill="#8b949e">{escape(title)}</text>',
    ]
    for row in range(rows):
        cells = ((column, terminal.screen.buffer[row][column]) for column in range(COLUMNS))
        # Word by word, so that the columns line up in any font.
        for look, run in groupby(cells, lambda at: at[1].data != " " and (at[1].fg, at[1].bold)):
            if look:
                columns, letters = zip(*run, strict=True)
                colour = f' fill="{COLOURS[look[0]]}"' if look[0] in COLOURS else ""
                weight = ' font-weight="bold"' * look[1]
                x, y = MARGIN + columns[0] * CELL_WIDTH, TITLE_BAR + (row + 1) * CELL_HEIGHT
                word = escape("".join(letter.data for letter in letters))
                parts.append(f'<text x="{x:.1f}" y="{y}"{colour}{weight}>{word}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as root, Terminal(COLUMNS, ROWS) as terminal:
        project = prepare(root)
        words = ("run", "-j", "6", "-s", "scripted")
        run = terminal.start(project, *words)
        terminal.wait_for("landed      create", "repair:", " left")
        (IMAGES / "run.svg").write_text(as_svg(terminal, f"$ lanes {' '.join(words)}"))
        print(terminal.wait_for("lanes report"))
        run.wait()
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1100, "height": 1000})
            page.goto("file://" + project.lanes("report").stdout.strip())
            page.screenshot(path=IMAGES / "report.png")


if __name__ == "__main__":
    main()
