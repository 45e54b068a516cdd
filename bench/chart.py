"""A bar chart of the ratios, as SVG."""

from pathlib import Path

LEFT, WIDTH, ROW, TOP = 100, 560, 24, 34
# Longer bars are broken off, so that the short ones stay readable.
LONGEST = 20


def bar(row: int, name: str, peer: str, ratio: float) -> str:
    y, end = TOP + row * ROW, LEFT + WIDTH * min(ratio, LONGEST) / LONGEST
    colour = "#2b6cb0" if peer == "fluent-bit" else "#b7791f"
    gap = f'<path d="M{end - 16} {y - 1}l-6 18h4l6-18z" fill="#fff"/>' if ratio > LONGEST else ""
    return (
        f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{name}</text>'
        f'<rect x="{LEFT}" y="{y}" width="{end - LEFT:.0f}" height="16" fill="{colour}"/>{gap}'
        f'<text x="{end + 6:.0f}" y="{y + 13}">{ratio:.1f}</text>'
    )


def draw(path: Path, ratios: list[tuple[str, str, float]]) -> None:
    """Each ratio comes with its workload and peer."""
    rows = sorted(ratios, key=lambda row: (row[1], -row[2]))
    height = TOP + len(rows) * ROW + 8
    lines = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 60}" height="{height}" '
            'font-family="sans-serif" font-size="13" fill="#1a202c">'
        ),
        '<rect width="100%" height="100%" fill="#fff"/>',
        (
            f'<text x="{LEFT}" y="20">CPU time of <tspan fill="#2b6cb0" font-weight="bold">Fluent Bit</tspan> or '
            '<tspan fill="#b7791f" font-weight="bold">Fluentd</tspan>, over Skidway\'s</text>'
        ),
        *(bar(row, *ratio) for row, ratio in enumerate(rows)),
        "</svg>",
    ]
    path.write_text("\n".join(lines) + "\n")
