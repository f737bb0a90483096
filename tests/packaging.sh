#!/usr/bin/env bash
# Installs the last commit in both ways that a user can, and has each binary do the main job in an
# empty folder, after its sources are gone.
set -euo pipefail
cd "$(dirname "$0")/.."

repository=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Kept between runs, and shared by both builds, so that the dependencies are compiled once.
CARGO_TARGET_DIR=$(realpath "${CARGO_TARGET_DIR:-target}")/packaging
export CARGO_TARGET_DIR

install_from_git() {
    git clone --quiet "$repository" "$work/clone"
    cargo install --quiet --debug --locked --git "file://$work/clone" --root "$work/git" ibraw
}

# The crates are not published, so each is patched in from its unpacked archive.
install_from_crates() {
    local crate name patches=()
    rm -rf "$CARGO_TARGET_DIR/package"
    cargo package --quiet --manifest-path "$work/clone/Cargo.toml" --workspace --exclude ibraw-tests --exclude ibraw-python --no-verify
    for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
        name=$(basename "${crate%-*}")
        mkdir -p "$work/unpacked/$name"
        tar --extract --touch --file "$crate" --directory "$work/unpacked/$name" --strip-components 1
        ls "$work/unpacked/$name"/{LICENSE-APACHE,LICENSE-MIT,README.md} >/dev/null
        [ "$name" = ibraw ] || patches+=(--config "patch.crates-io.$name.path='$work/unpacked/$name'")
    done
    cargo build --quiet --manifest-path "$work/unpacked/ibraw/Cargo.toml" "${patches[@]}"
    install -D "$CARGO_TARGET_DIR/debug/ibraw" "$work/crates/bin/ibraw"
}

main_job() (
    local ibraw=$work/$1/bin/ibraw
    mkdir "$work/$1/empty"
    cd "$work/$1/empty"
    "$ibraw" send rc-write payload=count:5000 -w write.pcap
    "$ibraw" check write.pcap
    [ "$("$ibraw" decode write.pcap --fields bth.psn | xargs)" = '0 1 2 3 4' ]

    "$ibraw" run --export suite
    diff --recursive suite "$repository/script/conformance"
    "$ibraw" run --suite --dry-run
    "$ibraw" man pages
    [ -s pages/ibraw-send.1 ]
    echo "the binary from $1 works"
)

install_from_git
install_from_crates
rm -rf "$work/clone" "$work/unpacked"
main_job git
main_job crates
