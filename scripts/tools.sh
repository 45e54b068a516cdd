# shellcheck shell=bash
# Installs what a script needs and lacks. Source it from the project's root.

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

need_debian_packages() {
    local missing=() package as_root=()
    for package in "$@"; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here. These Debian packages, or their like, are taken to be installed: ${missing[*]}" >&2
        return 0
    fi
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# They go in a virtual environment under the build folder, which then comes first on PATH.
need_python_packages() {
    local environment=$target/python
    if ! cmp -s "$1" "$environment/requirements.txt"; then
        python3 -m venv "$environment"
        "$environment/bin/pip" install --quiet --disable-pip-version-check --requirement "$1"
        cp "$1" "$environment/requirements.txt"
    fi
    PATH=$environment/bin:$PATH
}
