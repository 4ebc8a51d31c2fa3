#!/usr/bin/env bash
# An apt state of its own, on the mirror that the machine's apt uses, so that packages of any release
# and architecture can be fetched without root. The caller sets $state.

# private_apt PROGRAM ARGUMENT...
private_apt() {
    "$1" -q -o APT::Architecture="$apt_architecture" -o APT::Architectures="$apt_architecture" \
        -o Dir::State="${state:?}" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/none" \
        -o Acquire::Languages=none -o Acquire::Retries=3 "${@:2}"
}

# open_release RELEASE ARCHITECTURE [deb-src]
open_release() {
    local mirror
    apt_architecture=$2
    # shellcheck disable=SC2016 # the field is apt's to expand
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Origin: Debian" "Label: Debian" | sed 1q)
    if [[ -z $mirror ]]; then
        echo "apt knows no mirror of Debian; this needs Debian, after apt-get update." >&2
        exit 1
    fi
    mkdir -p "$state"/{lists/partial,archives/partial,none}
    : >"$state/status"
    echo "${3:-deb} [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" \
        >"$state/sources.list"
    private_apt apt-get update
}

# The packages that a package depends on and whose names begin with $2.
dependencies() {
    private_apt apt-cache depends "$1" | sed -n "s/^ *\(Pre\)\?Depends: \($2.*\)/\2/p"
}

# Unpacks those files of package $1 that match the other arguments into $state/root.
unpack() {
    mkdir -p "$state/root"
    (cd "$state" && private_apt apt-get download "$1")
    # tar complains of each pattern that matches nothing.
    dpkg-deb --fsys-tarfile "$state/$1"_*.deb | tar -xC "$state/root" --wildcards "${@:2}" \
        2>/dev/null || true
    rm "$state/$1"_*.deb
}
