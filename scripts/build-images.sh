#!/usr/bin/env bash
# Builds helmspoke-hub:$TAG and helmspoke-agent:$TAG, with Docker if its engine runs.
#
# Otherwise it uses buildah, as root. Unless BASE names an image that buildah has, debootstrap
# then makes the base, so that no registry is needed. The base and the layers are kept.
set -euo pipefail
cd "$(dirname "$0")/.."
tag=${TAG:-test}

make_base() {
    local root container
    root=$(mktemp -d)
    chmod 755 "$root"
    debootstrap --variant=minbase bookworm "$root"
    rm -rf "$root"/var/cache/apt/{archives/*.deb,*.bin} "$root"/var/lib/apt/lists/* \
        "$root"/usr/share/{doc,info,locale,man}/*
    # Copy this host's extra CAs, because the build's downloads may pass through a proxy.
    if [[ -d /usr/local/share/ca-certificates ]]; then
        cp -rL /usr/local/share/ca-certificates "$root/usr/local/share/"
    fi
    container=$(buildah from scratch)
    buildah add --quiet "$container" "$root" /
    buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    buildah commit --quiet --rm "$container" "$1"
    rm -rf --one-file-system "$root"
}

if docker info >/dev/null 2>&1; then
    build=(docker build)
else
    for program in buildah debootstrap; do
        command -v $program >/dev/null || {
            echo "No Docker engine runs, and $program is missing: install it, or start Docker." >&2
            exit 1
        }
    done
    export BUILDAH_ISOLATION=${BUILDAH_ISOLATION:-chroot}
    if [[ -z ${BASE:-} ]]; then
        BASE=localhost/helmspoke-base:bookworm
        buildah inspect --type image $BASE >/dev/null 2>&1 || make_base $BASE
    fi
    build=(buildah build --pull-never --layers)
fi

for service in hub agent; do
    "${build[@]}" ${BASE:+--build-arg "BASE=$BASE"} \
        --file Dockerfile.$service --tag "helmspoke-$service:$tag" .
done
