#!/usr/bin/env bash
# image.sh FOLDER: puts Debian in FOLDER/root, installs this checkout there by install.sh, and packs FOLDER/disk.img.
# Packages are installed before the boot, in a chroot, since an emulated processor would need half an hour for them.
set -euo pipefail
mkdir -p "$1"
folder=$(realpath "$1")
root=$folder/root

# inside USER COMMAND: the mounts end with the command.
inside() {
    unshare --mount --pid --fork sh -ec '
        mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"
        exec chroot "$0" runuser -l "$1" -c "$2"' "$root" "$1" "$2"
}

if [ ! -e "$folder/base-is-whole" ]; then
    rm -rf "$root"
    unshare --mount debootstrap --variant=minbase trixie "$root" "${DEBIAN_MIRROR:-http://deb.debian.org/debian}" >/dev/null
    mkdir -p "$root"/etc/initramfs-tools/conf.d
    printf 'MODULES=list\nCOMPRESS=gzip\nCOMPRESSLEVEL=1\n' > "$root"/etc/initramfs-tools/conf.d/small
    printf 'virtio_pci\nvirtio_blk\next4\n' > "$root"/etc/initramfs-tools/modules
    echo force-unsafe-io > "$root"/etc/dpkg/dpkg.cfg.d/quick
    inside root 'DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o Dpkg::Options::=--force-confold \
        linux-image-amd64 initramfs-tools systemd-sysv udev dbus sudo curl v4l-utils >/dev/null && useradd -m -s /bin/bash pi'
    echo 'pi ALL=(ALL) NOPASSWD: ALL' > "$root"/etc/sudoers.d/pi
    touch "$folder/base-is-whole"
fi

# The installer fetches from the registries as this computer does. Its loops must suit the emulated processor too.
cp -L /etc/hosts /etc/resolv.conf "$root/etc/"
cp -L /etc/ssl/certs/ca-certificates.crt "$root/etc/host-certificates.crt"
rm -rf "$root/home/pi/flawline.new" && mkdir "$root/home/pi/flawline.new"
git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -x -C "$root/home/pi/flawline.new"
inside root 'cd /home/pi && { [ ! -d flawline/.venv ] || mv flawline/.venv flawline.new/; } \
    && rm -rf flawline /var/cache/flawline && mv flawline.new flawline && chown -R pi: flawline'
inside pi "PIP_CERT=/etc/host-certificates.crt ${PIP_INDEX_URL:+PIP_INDEX_URL='$PIP_INDEX_URL'} NUMBA_CPU_NAME=generic flawline/install.sh"

mkdir -p "$root"/etc/systemd/system.conf.d
printf '[Manager]\nDefaultEnvironment=NUMBA_CPU_NAME=generic\n' > "$root"/etc/systemd/system.conf.d/processor.conf
echo vivid > "$root"/etc/modules-load.d/camera.conf
echo 'options vivid node_types=0x1 num_inputs=1 input_types=0' > "$root"/etc/modprobe.d/camera.conf
cat > "$root"/etc/systemd/system/trials.service <<'END'
[Unit]
Description=A root shell on the second serial port, for the trials
[Service]
TTYPath=/dev/ttyS1
StandardInput=tty
ExecStart=/bin/sh -c 'stty raw -echo; echo booted; cat | bash'
[Install]
WantedBy=multi-user.target
END
inside root 'systemctl --quiet enable trials'
rm -f "$folder/disk.img"
mkfs.ext4 -q -d "$root" -E lazy_itable_init=0 "$folder/disk.img" 6G >/dev/null
