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

# librdkafka's `configure` insists on a C++ compiler, and OpenSSL's is written in Perl.
need_build_tools() {
    need_debian_packages g++ make perl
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

# Each is NAME@VERSION. They go under the build folder, and their commands come first on PATH.
need_node_packages() {
    local folder=$target/node
    command -v npm >/dev/null || need_debian_packages npm
    if [[ $(cat "$folder/installed.txt" 2>/dev/null) != "$*" ]]; then
        npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$folder" "$@"
        echo "$*" >"$folder/installed.txt"
    fi
    PATH=$folder/node_modules/.bin:$PATH
}

# Debian's packages are unpacked under the build folder, not installed, as the tests need a Ruby without gems.
need_rubocop() {
    local folder=$target/rubocop
    command -v rubocop >/dev/null || [[ -x $folder/bin/rubocop ]] || unpack_rubocop "$folder"
    PATH=$PATH:$folder/bin
}

unpack_rubocop() (
    mkdir -p "$1"/{bin,lists/partial}
    cd "$1" || exit
    local package apt=(apt-get -qq -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1" -o APT::Sandbox::User=root)
    "${apt[@]}" update
    "${apt[@]}" download rubocop ruby-{ast,parallel,progressbar,rainbow,regexp-parser,rubocop-ast} \
        ruby-{unicode-display-width,whitequark-parser}
    for package in *.deb; do
        dpkg-deb --extract "$package" .
    done
    # Debian's build looks for this under /usr, and next in the gem's own place.
    ln -sfn ../../share/ruby-unicode-display-width usr/lib/ruby/data
    rm -rf ./*.deb ./*.bin lists
    cat >bin/rubocop <<'END'
#!/bin/sh
usr=$(dirname "$0")/../usr
GEM_PATH=$usr/share/rubygems-integration/all: RUBYLIB=$usr/lib/ruby/vendor_ruby exec ruby "$usr/bin/rubocop" "$@"
END
    chmod +x bin/rubocop
)
