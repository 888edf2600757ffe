#!/usr/bin/env bash
# Builds the image, starts it as its own user, and calls the main routes.
#
#   deploy/check_image.sh [--bootstrap-base]
#
# It uses Docker if an engine answers, and otherwise buildah, as root. --bootstrap-base makes buildah
# build on a debootstrap of Debian 12 in place of the Dockerfile's base, for hosts without a registry.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly IMAGE=roomprint-check STARTUP_TIMEOUT_S=120
work_directory=$(mktemp -d)
container=""

# The private store keeps the substitute base image away from the host's own images.
run_buildah() {
    buildah --root "$work_directory/store" --runroot "$work_directory/run" --storage-driver vfs "$@"
}

clean_up() {
    exec 3>&-
    wait
    if [[ -n $container && $engine == docker ]]; then docker rm --force --volumes "$container" >/dev/null; fi
    find "$work_directory" -xdev -delete
}

exit_with_error() {
    echo "check_image.sh: $1" >&2
    exit 1
}

bootstrap_base_image() {
    local root="$work_directory/base" certificates=/etc/ssl/certs/ca-certificates.crt base
    debootstrap --variant=minbase --include=python3-venv,python-is-python3,ca-certificates bookworm "$root" \
        >"$work_directory/debootstrap.log" || exit_with_error "$(tail "$work_directory/debootstrap.log")"
    cp "$certificates" "$root$certificates" # pip has to trust what the host trusts
    base=$(run_buildah from scratch)
    run_buildah copy --quiet "$base" "$root" /
    run_buildah config --env "PIP_CERT=$certificates" --env PATH=/usr/sbin:/usr/bin "$base"
    run_buildah commit --quiet --rm "$base" "docker.io/library/$(awk '/^FROM/ {print $2; exit}' Dockerfile)"
}

start_with_docker() {
    docker build --tag "$IMAGE" .
    container=$(docker run --detach --cap-drop ALL --publish 127.0.0.1::8000 \
        --env ROOMPRINT_TRUST_NETWORK=true "$IMAGE")
    address=$(docker port "$container" 8000)
    user_id=$(docker exec "$container" id -u)
}

start_with_buildah() {
    run_buildah bud --isolation chroot --format docker --tag "$IMAGE" .
    container=$(run_buildah from "$IMAGE")
    user_id=$(run_buildah run --isolation chroot "$container" id -u)
    # A chroot shares the host's network, so the server takes a free loopback port. It stops when
    # descriptor 3 is closed.
    local port
    port=$(python3 -c "import socket; print(socket.create_server(('127.0.0.1', 0)).getsockname()[1])")
    address=127.0.0.1:$port
    mkfifo "$work_directory/stop"
    run_buildah run --isolation chroot "$container" \
        sh -c "roomprint serve --port $port --workers 1 & read -r _; kill \$!; wait" <"$work_directory/stop" &
    exec 3>"$work_directory/stop"
}

# check_route PATH EXPECTED_TEXT [CURL_ARGUMENT...]
check_route() {
    local response="$work_directory/response"
    curl --silent --show-error --fail-with-body --noproxy '*' --output "$response" "${@:3}" "http://$address$1" ||
        exit_with_error "$1 failed: $(head -c 500 "$response")"
    grep --quiet --text --fixed-strings "$2" "$response" || exit_with_error "$1 did not return $2"
    echo "ok  $1"
}

engine=buildah
if [[ $# -eq 0 ]] && docker info >/dev/null 2>&1; then engine=docker; fi
trap clean_up EXIT
[[ $# -eq 0 || $* == --bootstrap-base ]] || exit_with_error "the only option is --bootstrap-base, got $*"
command -v "$engine" >/dev/null || exit_with_error "no Docker engine answers, and buildah is not installed"
[[ $# -eq 0 ]] || bootstrap_base_image
"start_with_$engine"

[[ $user_id -ne 0 ]] || exit_with_error "the image runs as root"
deadline=$((SECONDS + STARTUP_TIMEOUT_S))
until curl --silent --fail --noproxy '*' --output /dev/null "http://$address/health/ready"; do
    ((SECONDS < deadline)) || exit_with_error "the server was not ready after $STARTUP_TIMEOUT_S s"
    sleep 1
done
check_route /rooms/check/observations rt60_s --form file=@examples/classroom-1.opus
check_route /rooms/check/estimate rt60_s
check_route /separate source-3.wav --form file=@examples/three-talkers.flac
check_route /auralize WAVE --form file=@examples/dry.opus --form room_id=check --form format=binaural
check_route / "<html"
echo "The image works with $engine, as user $user_id."
