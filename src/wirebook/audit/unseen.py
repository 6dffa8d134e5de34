"""The MUSTs on a server that the audit has no check for, each with the reason.

Together with the table of requirements, this accounts for every MUST that revision 2026-07-28 puts on a
server. Rules for clients, proxies and authorization servers are in neither.
"""

from typing import NamedTuple


class Unseen(NamedTuple):
    rule: str  # the page and heading, as for a check
    wording: str
    reason: str


INSIDE = "It happens inside the server, and nothing on the wire differs."
JUDGEMENT = "Only a person who knows what the data means can judge it."
POLICY = "It takes several users, and knowledge of what each may do."
ATTACK = "Showing it would take an attack, and an audit makes none."
BROWSER = "It happens in a browser, outside MCP."
OUTBOUND = "It concerns the server's own outgoing requests, which a client never sees."
CONVERSATION = "It takes a model's replies, and the auditor never declares sampling."

HTTP = "basic/transports/streamable-http"
STATE = "basic/patterns/mrtr#server-requirements-basic-workflow"
ELICITATION = "client/elicitation"
AUTHORIZATION = "basic/authorization"
SECURITY = f"{AUTHORIZATION}/security-considerations"
TASKS = "/seps/2663-tasks-extension"

UNSEEN = (
    Unseen(
        "basic#statelessness",
        "State that spans requests is named by an explicit identifier.",
        "Hidden state shows only in what tools mean. `no-side-effects` catches it where it reaches a list.",
    ),
    Unseen(
        "basic#error-codes",
        "No new code is allocated from -32000 to -32019.",
        "A new code looks like an old one. `no-legacy-range` warns of both.",
    ),
    Unseen("basic#meta", "Nothing is assumed about the values of reserved `_meta` keys.", INSIDE),
    Unseen(
        "basic#implementation-requirements",
        "JSON Schema 2020-12 is supported, and an unknown dialect gets an error.",
        "No request hands a server a schema.",
    ),
    Unseen("basic#ref-resolution", "A `$ref` to the network is not fetched by default.", OUTBOUND),
    Unseen(
        "basic/versioning#extension-negotiation",
        "Without the client's support, an extension falls back or refuses.",
        "Each extension has its own behaviour. `tasks-opt-in` checks that of Tasks.",
    ),
    Unseen(
        "basic/transports#custom-transports",
        "A custom transport keeps the message format, patterns and metadata.",
        "The auditor speaks only stdio and Streamable HTTP.",
    ),
    Unseen(
        f"{HTTP}#receiving-messages",
        "Notifications on a response stream relate to its request.",
        "Only progress says which request it is about, and `progress-tokens` checks that.",
    ),
    Unseen(
        f"{HTTP}#cancellation",
        "A closed stream cancels its request, and nothing more is sent for it.",
        "Once the stream is closed, there is nothing left to watch.",
    ),
    Unseen(
        f"{HTTP}#server-behavior-for-custom-headers",
        "An `Mcp-Param-*` header with invalid characters is refused, an encoded one is decoded, "
        "and none is expected for a null argument.",
        "It takes arguments that the user did not name. A named call with such values tries the last two.",
    ),
    Unseen(
        "basic/patterns/cancellation",
        "A subscription that the server ends gets `notifications/cancelled`.",
        "A client cannot make the server end one and keep the connection.",
    ),
    Unseen(
        "basic/patterns/cancellation#timing-considerations",
        "A cancellation that races with the response is handled gracefully.",
        "The race cannot be staged from outside. `stray-cancel-ignored` tries the late side of it.",
    ),
    Unseen(
        STATE,
        "The keys of `inputRequests` are unique.",
        "They are the keys of a JSON object, so a parser has merged any duplicates.",
    ),
    Unseen(
        STATE,
        "State that must work only once is enforced as such.",
        "Nothing on the wire says that a state is meant to work once.",
    ),
    Unseen(STATE, "The server does not assume that the client will retry.", INSIDE),
    Unseen(
        "server/tools#x-mcp-header",
        "An integer mirrored into a header is within the safe range.",
        "The client chooses the value.",
    ),
    Unseen("server/tools#security-considerations", "Tools have access controls.", POLICY),
    Unseen(
        "server/tools#security-considerations",
        "Calls of tools are rate limited.",
        "Showing it would run a tool very many times, and no rate is given.",
    ),
    Unseen("server/tools#security-considerations", "Outputs of tools are sanitized.", JUDGEMENT),
    Unseen(
        "server/resources#security-considerations",
        "Every URI is validated, and file paths cannot climb out of their folder.",
        ATTACK,
    ),
    Unseen(
        "server/prompts#embedded-resources",
        "Media and embedded resources have the appropriate MIME type.",
        JUDGEMENT,
    ),
    Unseen(
        "server/prompts#security",
        "The inputs and outputs of prompts are validated against injection.",
        ATTACK,
    ),
    Unseen(
        "server/utilities/completion#security",
        "Completions are validated and rate limited, and disclose nothing sensitive.",
        POLICY,
    ),
    Unseen(
        "server/utilities/caching#security-considerations",
        "Access control does not rest on `cacheScope`, and a public result may reach any caller.",
        POLICY,
    ),
    Unseen(
        "server/utilities/logging#security",
        "Log messages hold no secrets, personal data or exploitable details.",
        JUDGEMENT,
    ),
    Unseen(
        f"{ELICITATION}#user-interaction-model",
        "Passwords, keys and payment details are asked for by URL, never in a form.",
        JUDGEMENT,
    ),
    Unseen(
        f"{ELICITATION}#statefulness",
        "Stored state is protected, and each request is bound to a verified user.",
        POLICY,
    ),
    Unseen(
        f"{ELICITATION}#url-mode-elicitation-for-oauth-flows",
        "URL mode does not authorize users for the server itself, "
        "and third parties' credentials never pass through the client.",
        BROWSER,
    ),
    Unseen(
        f"{ELICITATION}#error-handling",
        "A declined or cancelled form is handled.",
        "What counts as handling is the tool's own affair. `decline-handled` warns of an internal error.",
    ),
    Unseen(
        f"{ELICITATION}#safe-url-handling",
        "A URL holds no personal data, and is not signed in beforehand.",
        JUDGEMENT,
    ),
    Unseen(
        f"{ELICITATION}#phishing", "Whoever opens the URL is verified to be the user who was asked.", BROWSER
    ),
    Unseen(
        "client/sampling#tools-in-sampling",
        "Tools are offered in sampling only to a client that declares them.",
        CONVERSATION,
    ),
    Unseen(
        "client/sampling#message-content-constraints",
        "In sampling, each tool use is followed by its result, and by nothing else.",
        CONVERSATION,
    ),
    Unseen(
        "client/sampling#security-considerations",
        "Sensitive data in sampling is handled appropriately.",
        JUDGEMENT,
    ),
    Unseen(
        f"{AUTHORIZATION}#token-handling",
        "An expired token gets status 401.",
        "Only the issuer can make one. Given as `--foreign-token`, one is tried.",
    ),
    Unseen(
        f"{AUTHORIZATION}#error-handling",
        "Too narrow a scope gets status 403, and a broad scope implies the narrow ones.",
        POLICY,
    ),
    Unseen(
        f"{SECURITY}#token-theft",
        "Tokens are stored securely, and OAuth 2.1's security practices are followed.",
        INSIDE,
    ),
    Unseen(
        f"{SECURITY}#communication-security",
        "Traffic is protected by TLS.",
        "It belongs to the deployment, and an audit often runs behind the proxy that adds it.",
    ),
    Unseen(
        f"{SECURITY}#confused-deputy-problem",
        "A proxy with a fixed client id gets the user's consent for each client.",
        BROWSER,
    ),
    Unseen(
        f"{SECURITY}#access-token-privilege-restriction",
        "The caller's token is never passed upstream.",
        OUTBOUND,
    ),
    Unseen(
        f"{TASKS}#task-update-requests",
        "`tasks/update` is acknowledged, and a task never reuses the key of a question.",
        "It takes answers to a task's questions, which the auditor does not give.",
    ),
    Unseen(
        f"{TASKS}#task-status-notifications",
        "Only a client that declares tasks may listen for them, and it hears no progress or logs.",
        "These notifications are optional, and nothing declares whether a server has them.",
    ),
    Unseen(
        f"{TASKS}#task-execution-errors",
        "`failed` is for JSON-RPC errors only, not for a result marked `isError`.",
        "Only the server knows which of the two occurred.",
    ),
    Unseen(f"{TASKS}#security-implications", "Each request about a task is authorized.", POLICY),
    Unseen(
        "/seps/2640-skills-extension",
        "A skill's manifest leaves out none of its files, and unlisted skills can be got too.",
        "What a server does not list cannot be named from outside.",
    ),
)
