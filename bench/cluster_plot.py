"""Time a picture against the number of ranks, as an SVG plot."""

from collections.abc import Mapping
from html import escape

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 640, 400, 64, 620, 44, 350
STROKES = [("#1f6fb2", "none"), ("#d9730d", "8 3"), ("#2e8b47", "2 3"), ("#9b3fb5", "8 3 2 3")]


def draw(times: Mapping[str, Mapping[int, float]], title: str) -> str:
    """`times` gives each schedule's milliseconds by ranks."""
    most_ranks = max(max(line) for line in times.values())
    most_ms = (int(max(max(line.values()) for line in times.values())) // 100 + 1) * 100

    def x(ranks: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * (ranks - 1) / max(most_ranks - 1, 1), 1)

    def y(ms: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * ms / most_ms, 1)

    def text(across: float, down: float, words: object, anchor: str = "middle") -> str:
        return f'<text x="{across}" y="{down}" text-anchor="{anchor}">{escape(str(words))}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" '
        'font-size="13"><rect width="100%" height="100%" fill="white"/>',
        text(WIDTH / 2, 24, f"{title}: ms a picture"),
        text(WIDTH / 2, BOTTOM + 40, "Paced ranks (emulated)"),
        *(text(x(ranks), BOTTOM + 20, ranks) for ranks in range(1, most_ranks + 1)),
    ]
    for ms in range(0, most_ms + 1, 100):
        parts += [f'<path d="M{LEFT} {y(ms)}H{RIGHT}" stroke="#dddddd"/>', text(LEFT - 10, y(ms) + 4, ms, "end")]
    for index, (name, line) in enumerate(times.items()):
        stroke = 'fill="none" stroke-width="2" stroke="{}" stroke-dasharray="{}"'.format(*STROKES[index])
        points = " ".join(f"{x(ranks)},{y(ms)}" for ranks, ms in line.items())
        key = TOP + 24 + 20 * index
        parts += [f'<polyline points="{points}" {stroke}/>', f'<path d="M{RIGHT - 190} {key}h40" {stroke}/>']
        parts.append(text(RIGHT - 140, key + 4, name, "start"))
    return "\n".join([*parts, "</svg>\n"])
