"""The tools' schemas. A client puts them before the model on every turn, so each byte is paid for often.

They hold what a model needs in order to write a valid call. What the options mean is one call away,
in `bfs_get_schema`.
"""

from typing import Any

from wirebook.scaffold.catalog import SINGLE_CHOICE, options
from wirebook.scaffold.check import MAX_SECONDS
from wirebook.scaffold.naming import MAX_BRIEF_LENGTH

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
FLAG: Schema = {"type": "boolean"}
OBJECT: Schema = {"type": "object"}


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def record(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def choice(category: str) -> Schema:
    return {"type": "string", "enum": list(options(category))}


# Arguments

STACK = {**{category: choice(category) for category in SINGLE_CHOICE}, "addons": list_of(choice("addons"))}
BRIEF = {"brief": {**TEXT, "maxLength": MAX_BRIEF_LENGTH, "description": "What the project is for"}}
PROJECT = {"projectDir": TEXT}
NEW_PROJECT = {
    "projectName": TEXT,
    "targetDir": {**TEXT, "description": "Parent folder; default: the first allowed one"},
    **BRIEF,
    **STACK,
}
KEEP = {"keep": {**list_of(TEXT), "description": "Conflicting files to leave as they are"}}
TARGET = {"target": {**TEXT, "description": "A part, such as addons:docker"}}
TIMEOUT = {"timeoutSeconds": {"type": "number", "exclusiveMinimum": 0, "maximum": MAX_SECONDS}}

# Results

TEXTS = list_of(TEXT)
DESCRIBED = {"effectiveStack": OBJECT, "stackPartSpecs": TEXTS, "graphSummary": TEXT}

GUIDANCE = record("steps", steps=TEXTS, rules=TEXTS, allowedFolders=TEXTS)
PRESETS = record("presets", presets=list_of(record(name=TEXT, about=TEXT, **DESCRIBED)))
OPTIONS = record(
    "categories",
    categories={**OBJECT, "additionalProperties": list_of(record(option=TEXT, summary=TEXT, requires=TEXTS))},
    defaults=OBJECT,
)
RECOMMENDATION = record("effectiveStack", **DESCRIBED, reasons=TEXTS, warnings=TEXTS)
COMPATIBILITY = record("compatible", compatible=FLAG, problems=TEXTS, **DESCRIBED)
PLAN = record(
    "files",
    "reviewToken",
    projectDir=TEXT,
    **DESCRIBED,
    files=list_of(record(path=TEXT, action={"enum": ["add", "change", "remove"]}, diff=TEXT)),
    updatesManifest=FLAG,
    conflicts=list_of(record(path=TEXT, reason=TEXT, shown=TEXT)),
    warnings=TEXTS,
    acknowledge=TEXTS,
    reviewToken={"type": ["string", "null"]},
    next=TEXT,
)
APPLIED = record(
    "transactionId", projectDir=TEXT, **DESCRIBED, transactionId=TEXT, files=list_of(OBJECT), next=TEXT
)
STATUS = record(
    "ok",
    "state",
    ok=FLAG,
    state={"enum": ["ready", "unproven", "applying", "interrupted"]},
    projectDir=TEXT,
    **DESCRIBED,
    manifestVersion={"type": "integer"},
    provenance=OBJECT,
    editedFiles=TEXTS,
    deletedFiles=TEXTS,
    updateAvailable=FLAG,
    pendingTransactionId=TEXT,
    transactions=list_of(record(transactionId=TEXT, state=TEXT)),
    next=TEXT,
)
VERDICT = {"enum": ["passed", "failed", "missing_prerequisite", "timed_out"]}
CHECK = record(
    "ok",
    "targets",
    ok=FLAG,
    **DESCRIBED,
    python=TEXT,
    targets=list_of(record(name=TEXT, command=TEXT, status=VERDICT, output=TEXT)),
    next=TEXT,
)
RECOVERED = record("transactionId", projectDir=TEXT, transactionId=TEXT, restoredFiles=TEXTS)
