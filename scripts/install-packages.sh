#!/usr/bin/env bash
# Installs whichever Debian or Ubuntu packages are missing for the given groups. --list only names them.
set -euo pipefail

only_list=false
[[ ${1:-} != --list ]] || { only_list=true; shift; }

packages=()
for group in "${@:-}"; do
  case $group in
    build)
      packages+=(ca-certificates cmake g++ ninja-build pkg-config libcli11-dev libcurl4-openssl-dev
        libfmt-dev libgtest-dev libpcap-dev libpcre2-dev libssl-dev libutf8proc-dev
        libboost-dev libspdlog-dev libyaml-cpp-dev prometheus-cpp-dev
        libbpf-dev libdpdk-dev libmnl-dev libxdp-dev iproute2 clang libnftables-dev
        libfabric-dev libnats-dev libsqlite3-dev nlohmann-json3-dev zlib1g-dev) ;;
    arm)
      packages+=(clang-tidy cmake g++ googletest libfmt-dev ninja-build qemu-user)
      [[ $(uname -m) == aarch64 ]] || packages+=(g++-aarch64-linux-gnu) ;;
    test) packages+=(ethtool exabgp gobgpd nftables openvswitch-switch softflowd tshark) ;;
    labs) packages+=(curl iperf3 iputils-ping nats-server procps tcpdump tcpreplay) ;;
    long-labs) packages+=(prometheus) ;;
    browser) ! grep -qx ID=debian /etc/os-release || packages+=(chromium-headless-shell) ;;
    guest) packages+=(busybox-static cpio ibverbs-providers kmod qemu-system-x86) ;;
    lint) packages+=(clang-format clang-tidy python3-venv) ;;
    fuzz) packages+=(clang libclang-rt-dev) ;;
    python) packages+=(openssl python3-venv) ;;
    cross)
      packages+=(clang cmake g++ ninja-build pkg-config qemu-user)
      [[ $(uname -m) == aarch64 ]] || packages+=(g++-aarch64-linux-gnu) ;;
    package) packages+=(dpkg-dev) ;;
    packaging-tests) packages+=(fish mandoc systemd zsh) ;;
    fresh-root) packages+=(debootstrap systemd-container) ;;
    *) echo "usage: $0 [--list] GROUP..., of: $(grep -oP '^    \K[a-z-]+(?=\))' "$0" | xargs)" >&2; exit 2 ;;
  esac
done

if $only_list; then
  printf '%s\n' "${packages[@]}"
  exit 0
fi

if ! command -v apt-get >/dev/null; then
  echo "No apt-get here, so these or their equivalents must be installed: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
    missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)
echo "Installing: ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}"
