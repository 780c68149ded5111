#!/usr/bin/env bash
# Unpacks Debian's arm64 libraries into the given folder, from this machine's package sources. Apt
# keeps its state in there too, so the machine's own packages and architectures stay as they are.
set -euo pipefail
sysroot=$(realpath -m "$1")
state=$sysroot/var/lib/apt

# DPDK loads drivers that must match it, so a single file cannot carry it.
mapfile -t packages < <(scripts/install-packages.sh --list build | grep -e '-dev$' |
  grep -vE 'dpdk|gtest|pcap')
packages+=(libc6-dev libstdc++6)
[[ $(cat "$state/unpacked" 2>/dev/null) != "${packages[*]}" ]] || exit 0

mkdir -p "$state"/{lists,archives}/partial
touch "$state/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State="$state"
  -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends "${packages[@]}"

for archive in "$state"/archives/*.deb; do
  dpkg-deb -x "$archive" "$sysroot"
  # Kept for the notices: which package each library came from.
  name=$(dpkg-deb --show --showformat='${Package}_${Version}' "$archive")
  rm -f "$state/${name%_*}"_*.list
  dpkg-deb --fsys-tarfile "$archive" | tar t >"$state/$name.list"
  rm "$archive"
done
find "$sysroot" -type l -lname '/*' -printf '%l\0%p\0' |
  while IFS= read -r -d '' target && IFS= read -r -d '' link; do
    ln -sfnr "$sysroot$target" "$link"
  done
echo "${packages[*]}" >"$state/unpacked"
