# A chapter's number comes from its file name. Every notebook listed here runs in every build.
format: jb-book
root: book/index
parts:
  - caption: I. The protocol
    chapters:
      - file: book/parts/protocol
        title: What Part I builds
      - file: lessons/01-first-exchange
      - file: lessons/02-two-eras
      - file: lessons/03-tools-and-errors
      - file: lessons/04-stamped-lists
      - file: lessons/05-streamable-http
      - file: lessons/06-stateless-core
      - file: lessons/07-asking-mid-call
      - file: lessons/08-progress-cancellation-subscriptions
      - file: lessons/09-resources-prompts-skills
      - file: lessons/10-claim-equals-wire
      - file: lessons/11-write-your-own-server
  - caption: II. The gateway
    chapters:
      - file: book/parts/gateway
        title: What Part II builds
      - file: lessons/12-what-tools-cost
      - file: lessons/13-finding-tools
      - file: lessons/14-discovery-on-demand
      - file: lessons/15-gates
      - file: lessons/16-when-upstreams-fail
      - file: lessons/17-injection
      - file: lessons/18-retention-and-the-prompt-cache
      - file: lessons/19-the-benchmark
  - caption: III. Tools that write
    chapters:
      - file: book/parts/writing
        title: What Part III builds
      - file: lessons/20-plan-before-you-write
      - file: lessons/21-review-tokens
      - file: lessons/22-transactions-and-recovery
  - caption: IV. In production
    chapters:
      - file: book/parts/production
        title: What Part IV builds
      - file: lessons/23-authorization
      - file: lessons/24-long-running-tasks
      - file: lessons/25-replicas-and-tracing
      - file: lessons/26-shipping-a-server
  - caption: Look it up
    chapters:
      - file: book/glossary
      - file: book/spec-map
  - caption: Manual
    chapters:
      - file: book/manual/reading
      - file: book/manual/lab
      - file: book/manual/servers
      - file: book/manual/audit
      - file: book/manual/gateway
      - file: book/manual/configuration
      - file: book/manual/upstreams
      - file: book/manual/gates
      - file: book/manual/search
      - file: book/manual/endpoint
      - file: book/manual/chat
      - file: book/manual/dashboard
      - file: book/manual/terminal-and-web
      - file: book/manual/scaffolder
      - file: book/manual/authorization
      - file: book/manual/tasks
      - file: book/manual/production
      - file: book/manual/benchmarks
      - file: book/manual/commands
      - file: book/manual/architecture
