#!/usr/bin/env bash
# Installs helmspoke[sandbox] with pip, outside the checkout, and runs both demos from there:
# from a wheel of the work tree, and from a git URL, which has only what is committed.
#
#   check-install.sh [wheel] [git]
#
# DEMO_WRAPPER is a command to run the demo under, such as `time`.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
demo=
trap '[[ -z $demo ]] || { kill "$demo" && wait "$demo"; } || true; rm -rf "$scratch"' EXIT
cd "$scratch"
(($#)) || set -- wheel git

fail() { echo "$1" >&2 && exit 1; }

# shows ADDRESS WORDS: the page at ADDRESS has WORDS, at the latest after 10 s.
shows() {
    "${PYTHON:-python3}" - "$@" <<'PYTHON'
import sys, time, urllib.request

_, address, words = sys.argv
client = urllib.request.build_opener(
    urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
)
for _ in range(50):
    if words in client.open(address, timeout=10).read().decode():
        sys.exit()
    time.sleep(0.2)
sys.exit(f"{address} lacks {words!r}")
PYTHON
}

# The console serves the showcase, and SIGTERM then removes everything.
check_console() {
    local bin=$1 temporary=$scratch/tmp address
    mkdir -p "$temporary"
    : >ui.log
    TMPDIR=$temporary "$bin/helmspoke" demo --ui --no-open --listen 127.0.0.1:0 >ui.log &
    demo=$!
    until address=$(grep -o 'http://127.0.0.1:[0-9]*/?token=[^ ]*' ui.log); do
        kill -0 "$demo" 2>/dev/null || { demo= && fail "demo --ui has ended: $(<ui.log)"; }
        sleep 0.5
    done
    shows "$address" storefront
    shows "${address%%/\?*}/static/theme.css?${address#*\?}" --accent
    kill "$demo"
    wait "$demo"
    demo=
    cat ui.log
    rmdir "$temporary" || fail "demo --ui has left files behind"
}

for way in "$@"; do
    "${PYTHON:-python3}" -m venv "$way"
    pip=("$way/bin/pip" --quiet --disable-pip-version-check)
    case $way in
    wheel)
        "${pip[@]}" wheel --no-deps --wheel-dir dist "$checkout"
        "${pip[@]}" install "$(echo dist/helmspoke-*.whl)[sandbox]"
        ;;
    # Older pips refuse a URL with no host.
    git) "${pip[@]}" install "helmspoke[sandbox] @ git+file://localhost$checkout" ;;
    *) echo "usage: $0 [wheel] [git]" >&2 && exit 2 ;;
    esac
    echo "== The demo, installed from $way"
    ${DEMO_WRAPPER:-} "$way/bin/helmspoke" demo
    echo "== The console's demo, installed from $way"
    check_console "$way/bin"
done
