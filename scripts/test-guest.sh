#!/usr/bin/env bash
# Runs tests/guest/checks.sh in a QEMU guest, on Debian's own kernel. The guest has an IOMMU, and
# two emulated NICs that are joined to each other and to nothing else. It sees this machine's
# /usr read-only, so the program runs there as built.
set -euo pipefail
build=$(realpath "$1")
guest=$build/guest

scripts/install-packages.sh guest
[[ $(uname -m) == x86_64 ]] || { echo "The guest is x86-64, and so must this machine be." >&2; exit 1; }

cmake --build "$build" --target rules_test

if [[ ! -d $guest/kernel ]]; then
  package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
  [[ -n $package ]] || { echo "The guest needs Debian's linux-image-amd64." >&2; exit 1; }
  rm -rf "$guest"
  mkdir -p "$guest/download"
  (cd "$guest/download" && apt-get download -qq "$package")
  dpkg-deb -x "$guest"/download/*.deb "$guest/download/files"
  [[ -d $guest/download/files/lib ]] || ln -s usr/lib "$guest/download/files/lib"
  depmod -b "$guest/download/files" "$(ls "$guest/download/files/lib/modules")"
  mv "$guest/download/files" "$guest/kernel"
  rm -r "$guest/download"
fi
version=$(ls "$guest/kernel/lib/modules")

root=$guest/root
rm -rf "$root"
mkdir -p "$root"/{modules,test}
cp "$(command -v busybox)" "$root/busybox"
cp tests/guest/init "$root/init"
cp tests/guest/checks.sh "$build/ganglion" "$build/rules_test" "$root/test"
modprobe -d "$guest/kernel" -S "$version" --show-depends --ignore-install -a \
  virtio_pci 9pnet_virtio 9p e1000e vfio-pci vfio_iommu_type1 sch_ingress cls_matchall act_sample \
  veth bridge tun sch_multiq cls_flower cls_bpf act_gact act_police crc32c_generic nf_tables nft_fwd_netdev \
  crc32_generic rdma_rxe rdma_ucm |
  awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
  while read -r module; do
    cp "$module" "$root/modules"
    basename "$module" >>"$root/modules/order"
  done
(cd "$root" && find . | cpio --quiet -o -H newc) >"$guest/initramfs"

model=${GANGLION_TEST_MODEL:-$("$build/ganglion" pull HuggingFaceTB/SmolLM2-135M-Instruct)}
share=readonly=on,security_model=none,multidevs=remap
timeout --foreground 1500 qemu-system-x86_64 -nodefaults -no-reboot -display none -serial stdio \
  -machine q35,accel=tcg,kernel-irqchip=split -cpu max -smp 2 -m 2G -device intel-iommu,intremap=on \
  -kernel "$guest/kernel/boot/vmlinuz-$version" -initrd "$guest/initramfs" \
  -append "console=ttyS0 quiet panic=-1 intel_iommu=on model=$(basename "$model")" \
  -virtfs "local,path=/usr,mount_tag=usr,$share" \
  -virtfs "local,path=/etc/alternatives,mount_tag=alternatives,$share" \
  -virtfs "local,path=$(dirname "$model"),mount_tag=models,$share" \
  -device pcie-root-port,id=slot1,chassis=1 -device pcie-root-port,id=slot2,chassis=2 \
  -netdev hubport,id=near,hubid=0 -device e1000e,netdev=near,bus=slot1,romfile= \
  -netdev hubport,id=far,hubid=0 -device e1000e,netdev=far,bus=slot2,mac=52:54:00:12:34:57,romfile= \
  </dev/null | tee "$guest/console.log"
grep -q '^All guest checks passed' "$guest/console.log"
