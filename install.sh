#!/usr/bin/env bash
# Installs or updates flawline on a Raspberry Pi, a Jetson or any Debian or Ubuntu, and starts it as a service.
#   ./install.sh [STATION.yaml]
set -euo pipefail

code=$(dirname "$(realpath "$0")")
venv=$code/.venv
python=${PYTHON:-/usr/bin/python3}  # the one that apt's packages are for
pip=("$venv/bin/python" -m pip --disable-pip-version-check)
unit=/etc/systemd/system/flawline.service

fail() { echo "$*" >&2; exit 2; }
step() { printf '\n== %s\n' "$*"; }

board() {
    case $(tr -d '\0' 2>/dev/null </proc/device-tree/compatible) in
        *raspberrypi*) echo pi ;;
        *nvidia,tegra*) echo jetson ;;
        *) echo other ;;
    esac
}

usual_station_file() {
    local running
    running=$(sed -n 's/%%/%/g; s/\$\$/$/g; s/^ExecStart=.* run "\(.*\)"$/\1/p' $unit 2>/dev/null || true)
    if [ -n "$running" ]; then echo "$running"
    elif [ -e "$code/station.yaml" ]; then echo "$code/station.yaml"
    else echo "$HOME/station/station.yaml"
    fi
}

install_packages() {
    if [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>&1 | sort -u)" != installed ]; then
        sudo apt-get update -qq
        sudo DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
    fi
}

case ${1:-} in -*) fail "Use: ./install.sh [STATION.yaml]" ;; esac
[ "$(id -u)" != 0 ] || fail "Run this as the user who is to run the station, without sudo. It asks when it needs root."
command -v apt-get >/dev/null || fail "This needs Raspberry Pi OS, JetPack, Debian or Ubuntu. Elsewhere, run: make station"
case $(dpkg --print-architecture) in
    arm64 | amd64) ;;
    *) fail "This system is 32-bit. Write the 64-bit one to the card, and start again." ;;
esac
board=${FLAWLINE_BOARD:-$(board)}
station_file=$(realpath -m "${1:-$(usual_station_file)}")
user=$(id -un)
has_systemd=$([ ! -d /run/systemd/system ] || echo yes)

step "System packages (board: $board)"
packages=(python3-venv) shared=() pins=()
[ "$board" != pi ] || packages+=(python3-picamera2)
install_packages "${packages[@]}"
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' \
    || fail "This system's Python is older than 3.10. Use Raspberry Pi OS Bookworm, JetPack 6, or later."

step "flawline and its libraries"
case $board in
    # picamera2 and JetPack's OpenCV come from the system, and are built for its numpy.
    pi) shared=(--system-site-packages) pins=("numpy==$("$python" -sc 'import numpy; print(numpy.__version__)')") ;;
    jetson) shared=(--system-site-packages) pins=("numpy<2") ;;
esac
[ ! -e $unit ] || [ -z "$has_systemd" ] || sudo systemctl stop flawline
"$python" -m venv "${shared[@]}" "$venv"
"${pip[@]}" install --quiet 'pip>=23'  # JetPack's 22.0.2 lets the system's old `packaging` into the build
"${pip[@]}" install --quiet "$code" "${pins[@]}"
if [ "$board" = jetson ] && grep -qs vi-output /sys/class/video4linux/*/name; then
    "${pip[@]}" uninstall --quiet --yes opencv-python-headless  # a CSI camera needs JetPack's, which has GStreamer
fi

step "Compiling for this processor, which takes some minutes"
sudo install -d -o "$user" -m 750 /var/cache/flawline
"$venv/bin/flawline" service compile

step "The service"
sudo groupadd --force --system gpio
sudo usermod --append --groups video,gpio "$user"
mkdir -p "$(dirname "$station_file")"
if [ -z "$has_systemd" ]; then
    echo "systemd is not running. After a boot, run: sudo $venv/bin/flawline service install $station_file"
    exit
fi
sudo "$venv/bin/flawline" service install "$station_file" --user "$user"
sudo "$venv/bin/flawline" service address
