#!/bin/sh
# Runs a command at a lower priority: scripts/give-way.sh NICENESS COMMAND...
#
# Linux may share the cores between sessions first, and each service of a sandbox has its own. `nice`
# counts only within a session, so the command gets a session too, with the same niceness.
exec setsid --wait sh -c '{ echo "$0" >/proc/self/autogroup; } 2>/dev/null; exec nice -n "$0" "$@"' "$@"
