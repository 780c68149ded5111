#!/usr/bin/env bash
# Assembles the program and the libraries that it needs into one object file, in the order in which
# launcher.cpp must load them, and collects their licences. It refuses what Ubuntu 22.04 cannot run.
set -euo pipefail
program=$1 sysroot=$2 triplet=$3 cargo=$4 notices=$5

# The system's own, so that name resolution follows its set-up, with the newest versions they offer.
system_libraries='^(ld-linux-.*|lib(c|m|resolv|gcc_s|stdc\+\+)\.so.*)$'
newest_versions=(GLIBC_2.35 GLIBCXX_3.4.30 CXXABI_1.3.13 GCC_12.0.0)
largest_page=65536

fail() {
  echo "gather.sh: $*" >&2
  exit 1
}

check() {
  local headers limit wanted alignment
  headers=$("$triplet-objdump" -p "$1")
  for limit in "${newest_versions[@]}"; do
    wanted=$( (grep -oE " ${limit%_*}_[0-9.]+$" <<<"$headers" || true; echo " $limit") | sort -V | tail -1)
    [[ $wanted == " $limit" ]] || fail "$1 needs$wanted, and Ubuntu 22.04 has only $limit"
  done
  for alignment in $(awk '$1 == "LOAD" { print $NF }' <<<"$headers"); do
    ((alignment >= largest_page)) || fail "$1 cannot be loaded with 64 KiB pages"
  done
}

declare -A seen
files=()
gather() {
  local name path
  for name in $("$triplet-objdump" -p "$1" | awk '$1 == "NEEDED" { print $2 }'); do
    [[ ! $name =~ $system_libraries && -z ${seen[$name]:-} ]] || continue
    seen[$name]=yes
    path=$sysroot/usr/lib/$triplet/$name
    [[ -e $path ]] || path=$sysroot/lib/$triplet/$name
    [[ -e $path ]] || fail "$1 needs $name, which is not in $sysroot"
    gather "$path"
  done
  check "$1"
  files+=("$1")
}

stripped=$(dirname "$cargo")/ganglion.so
"$triplet-strip" --strip-unneeded -o "$stripped" "$program"
gather "$stripped"

{
  echo '.section .note.GNU-stack, "", %progbits; .section .rodata'
  for index in "${!files[@]}"; do
    echo "name$index: .asciz \"${files[index]##*/}\""
    echo ".balign $largest_page; begin$index: .incbin \"${files[index]}\"; end$index:"
  done
  echo '.section .data.rel.ro, "aw"; .balign 8; .global ganglion_cargo; ganglion_cargo:'
  for index in "${!files[@]}"; do echo ".quad name$index, begin$index, end$index - begin$index"; done
  echo '.quad 0, 0, 0'
} | "$triplet-as" -o "$cargo"

{
  echo "This build of Ganglion carries these Debian packages' libraries, unchanged."
  echo "'apt-get source NAME=VERSION' fetches the source of each."
  printf "/$triplet/%s\n" "${!seen[@]}" | grep -lFf - "$sysroot"/var/lib/apt/*.list | while read -r list; do
    package=$(basename "$list" .list)
    printf '\n======== %s %s\n\n' "${package%_*}" "${package#*_}"
    cat "$sysroot/usr/share/doc/${package%_*}/copyright"
  done
} >"$notices"
