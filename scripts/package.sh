#!/usr/bin/env bash
# package.sh BUILD OUT [ARCH]: makes OUT/ganglion_VERSION_ARCH.deb from a finished build.
set -euo pipefail
build=$(realpath "$1") out=$(realpath "$2")
umask 022

scripts/install-packages.sh package
architecture=${3:-$(dpkg --print-architecture)}
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/ganglion
mkdir -p "$root/DEBIAN"

DESTDIR=$root cmake --install "$build" --prefix /usr --component program --strip >/dev/null
gzip -9n "$root/usr/share/man/man1/ganglion.1"
ln -s LICENSE "$root/usr/share/doc/ganglion/copyright"

if grep -q '^GANGLION_SELF_CONTAINED:BOOL=ON' "$build/CMakeCache.txt"; then
  # What packaging/self-contained/gather.sh has checked.
  libraries='libc6 (>= 2.35), libgcc-s1 (>= 12), libstdc++6 (>= 12)'
  install "$root/usr/bin/ganglion" "$out/ganglion_${version}_$architecture"
  cp "$root/usr/share/doc/ganglion/third-party-notices" "$out/ganglion_${version}_$architecture.notices"
elif [[ $architecture == "$(dpkg --print-architecture)" ]]; then
  touch "$work/debian/control"
  libraries=$(cd "$work" && dpkg-shlibdeps --warnings=0 -O "$root/usr/bin/ganglion")
  libraries=${libraries#*=}
else
  echo "ARCH must be arm64, or this machine's own." >&2
  exit 2
fi

size=$(du -sk "$root" | cut -f1)
install packaging/deb/{postinst,prerm,postrm} "$root/DEBIAN"
install -m 644 packaging/deb/conffiles "$root/DEBIAN"
sed "s/@version@/$version/; s/@architecture@/$architecture/; s/@size@/$size/; s/@libraries@/$libraries/" \
  packaging/deb/control >"$root/DEBIAN/control"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum) >"$root/DEBIAN/md5sums"

package=$out/ganglion_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$package" >/dev/null
echo "$package"
