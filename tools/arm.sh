#!/usr/bin/env bash
# arm.sh PYTHON FOLDER: makes FOLDER/python, which runs this checkout on an emulated Pi 4 with Bookworm.
set -euo pipefail
python=$1
mkdir -p "$2"
folder=$(realpath "$2")
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
keys=/usr/share/keyrings/debian-archive-keyring.gpg
[ -f $keys ] || { echo "Install debian-archive-keyring first." >&2; exit 1; }

# unpack SUITE ARCHITECTURE PACKAGE...: with all they depend on, through an apt state of their own.
unpack() {
    local root=$folder/$1 architecture=$2
    mkdir -p "$root"/.apt/{lists,archives}/partial "$root/.apt/none"
    echo "deb [arch=$architecture signed-by=$keys] $mirror $1 main" > "$root/.apt/sources.list"
    touch "$root/.apt/status"
    local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
        -o "Dir::Etc::SourceList=$root/.apt/sources.list" -o "Dir::Etc::SourceParts=$root/.apt/none"
        -o "Dir::State=$root/.apt" -o "Dir::State::status=$root/.apt/status" -o "Dir::Cache=$root/.apt"
        -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "${@:3}"
    for package in "$root"/.apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
    rm -r "$root/.apt"
}

unpack trixie "$(dpkg --print-architecture)" qemu-user  # Bookworm's own qemu crashes on ONNX Runtime
unpack bookworm arm64 python3.11 libstdc++6

platforms=(--platform manylinux2014_aarch64)
for glibc in $(seq 17 36); do platforms+=(--platform "manylinux_2_${glibc}_aarch64"); done
rm -rf "$folder/wheels"
"$python" -m pip install --quiet --disable-pip-version-check --no-compile --no-warn-conflicts --target "$folder/wheels" \
    --python-version 3.11 --only-binary :all: "${platforms[@]}" . 'numpy==1.24.2'

cat > "$folder/python" <<END
#!/bin/sh
export PYTHONHOME="$folder/bookworm/usr" PYTHONPATH="$PWD/edge:$folder/wheels" NUMBA_CACHE_DIR="$folder/compiled"
exec "$folder/trixie/usr/bin/qemu-aarch64" -cpu cortex-a72 -L "$folder/bookworm" "$folder/bookworm/usr/bin/python3.11" "\$@"
END
chmod +x "$folder/python"
