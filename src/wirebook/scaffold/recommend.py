"""From a brief to a stack, by the words that each part declares. No model is asked.

Every valid stack is scored against the brief, so the answer is always one that can be built.
"""

import re
from dataclasses import dataclass, field

from wirebook.scaffold.catalog import NONE, SINGLE_CHOICE, Part, all_parts, options
from wirebook.scaffold.stack import Stack, core_stacks

# A refusal outweighs any number of names, a name any number of hints, and a hint the wish to stay small.
REFUSED, NAMED, HINTED, PER_PART = -10_000, 1000, 10, -1

CATEGORY_WORDS = {
    "database": (
        *("database", "db", "sql", "sqlalchemy", "crud", "storage"),
        *("store", "storing", "save", "persist", "persistent", "persistence", "remember"),
    ),
    "auth": ("auth", "authentication", "login", "log in", "sign in", "account"),
    "frontend": ("frontend", "front end", "ui", "web interface", "user interface"),
}
NOT_OFFERED = (
    *("django", "litestar", "tornado", "streamlit", "celery", "graphql", "mysql", "mariadb", "mongodb"),
    *("redis", "oauth", "oauth2", "next.js", "nextjs", "vue", "svelte", "angular", "htmx", "tailwind"),
    *("stripe", "kubernetes", "gitlab", "rust", "golang", "java", "node.js"),
)

# A refusal reaches to the end of its clause, or to a word that turns the sentence round.
REFUSAL = re.compile(
    r"\b(?:no|not(?! only| just| sure)|never|neither|without|avoid\w*|skip|except|exclud\w+|hate|dislike"
    r"|instead of|rather than|anything but|\w+n't|dont)\b"
    r"(?P<reach>.*?)(?=[;:!?()\n]|\.(?:\s|$)|$| - |\b(?:but|just|only|instead|because|so|prefer)\b"
    # "No React with Flask" turns round at "with", but "do not use Flask" does not at "use".
    r"|(?<! to)(?<!not)(?<!n't)(?<!dont)(?<!never)(?<! log)(?<! sign) (?:use|using|with|in|on)\b"
    r"|\band (?:an?|add|i|we|it)\b"
    r"|,(?!(?: [\w.-]+(?: [\w.-]+)?,)*(?: [\w.-]+){0,2} n?or\b))"  # a comma ends it, unless in "a, b or c"
)
REFUSAL_AFTERWARDS = re.compile(
    r"(?<![\w.-])(?P<reach>[\w.-]+)(?:-free\b| (?:is )?not (?:needed|wanted|required|allowed))"
)
REFUSAL_OF_ONE_WORD = re.compile(r"\bnon?-(?P<reach>\w+)")  # "a no-frills Flask app" refuses only frills


@dataclass
class Recommendation:
    stack: Stack
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Wish:
    """What the brief says of one part."""

    part: Part
    weight: int
    word: str


def recommend(brief: str) -> Recommendation:
    wanted, refused = _split(brief)
    wishes = [wish for part in all_parts() if (wish := _wish(part, wanted, refused))]
    weights = {(wish.part.category, wish.part.option): wish.weight for wish in wishes}

    def score(stack: Stack) -> int:
        return sum(weights.get(choice, 0) for choice in stack.choices()) + PER_PART * len(stack.specs())

    addons = [option for option in options("addons") if weights.get(("addons", option), 0) > 0]
    # Of equal stacks, take the one with the least to install and run.
    stacks = sorted(
        core_stacks(), key=lambda stack: (stack.database == "postgres", stack.frontend == "vite-react")
    )
    result = Recommendation(max(stacks, key=score).changed({"addons": addons}))
    _explain(result, wishes)
    for word in NOT_OFFERED:
        if _mention((word,), wanted):
            result.warnings.append(f"The brief names {word}, which this scaffolder does not offer.")
    return result


def _split(brief: str) -> tuple[str, str]:
    """The brief as two texts: what it asks for, and what it refuses."""
    text = re.sub(r"[^\S\n]+", " ", brief.lower().replace("’", "'"))
    refused: list[str] = []
    for pattern in (REFUSAL_OF_ONE_WORD, REFUSAL_AFTERWARDS, REFUSAL):
        refused += [match["reach"] for match in pattern.finditer(text)]
        text = pattern.sub(" ; ", text)
    return text, " ; ".join(refused)


def _wish(part: Part, wanted: str, refused: str) -> Wish | None:
    if word := _mention(part.names, refused):
        return Wish(part, REFUSED, word)
    if word := _mention(part.names, wanted):
        return Wish(part, NAMED, word)
    if part.option == NONE:
        return None
    general = CATEGORY_WORDS.get(part.category, ())
    # "No database" refuses them all; "no Postgres database" only the one.
    one_is_named = any(_mention(other.names, refused) for other in options(part.category).values())
    if not one_is_named and (word := _mention(general, refused)):
        return Wish(part, REFUSED, word)
    if word := _mention(part.hints, wanted):
        return Wish(part, 2 * HINTED, word)
    word = _mention(general, wanted)
    return Wish(part, HINTED, word) if word else None


def _mention(words: tuple[str, ...], text: str) -> str | None:
    for word in words:
        pattern = "[ _-]?".join(re.escape(piece) for piece in re.split("[ -]", word))
        if re.search(rf"(?<!\w){pattern}s?(?!\w)", text):
            return word
    return None


def _explain(result: Recommendation, wishes: list[Wish]) -> None:
    chosen = result.stack.specs()
    for wish in wishes:
        spec = wish.part.spec
        if spec in chosen and wish.weight > 0:
            result.reasons.append(f"{spec}: the brief says {wish.word!r}.")
        elif spec in chosen:
            result.warnings.append(f"The brief refuses {wish.word}, but no valid stack is left without it.")
        elif wish.weight == REFUSED:
            result.reasons.append(f"Not {spec}: the brief refuses {wish.word!r}.")
        elif wish.weight == NAMED:
            result.warnings.append(
                f"The brief names {wish.word}, but {spec} does not fit with the rest of it."
            )
    wished = {wish.part.spec for wish in wishes}
    for spec in chosen:
        if spec not in wished and spec.split(":")[0] in SINGLE_CHOICE:
            result.reasons.append(f"{spec}: not in the brief; the simplest choice that the rest allows.")
