#!/usr/bin/env bash
# What needs a PCI bus, an IOMMU, psample, flower or soft-RoCE. scripts/test-guest.sh runs this in its guest.
set -euo pipefail
[[ -f /test/checks.sh && -f /busybox ]] || { echo "This rebinds devices: run make test-guest." >&2; exit 1; }
model=$1
PATH=/test:$PATH
cd /tmp
near=0000:01:00.0 # Stays with the kernel, as eth0.
far=0000:02:00.0

step() { echo "[$SECONDS s] $*"; }

# has TEXT FILE
has() {
  grep -qF -- "$1" "$2" || { echo "FAILED: no '$1' in:"; cat "$2"; exit 1; }
}

# refused TEXT COMMAND...
refused() {
  if "${@:2}" >out 2>&1; then echo "FAILED: ${*:2} succeeded"; exit 1; fi
  has "$1" out
}

# start READY COMMAND...: runs it in the background until it prints READY. `finish` stops it.
start() {
  "${@:2}" >report 2>log &
  running=$!
  until grep -qs "$1" log; do
    kill -0 "$running" || { cat log; exit 1; }
    sleep 0.2
  done
}

finish() {
  kill -TERM "$running"
  wait "$running" || { cat log; exit 1; }
  rm log
}

# Succeeds only if the far end answers, which it does not while it is only watched.
pings() { /busybox ping -q -W 1 "$@" >out; }

# A capture of this many echo requests to 10.0.0.3. ping itself is too slow here to be a flood.
flood() {
  local header=d4c3b2a1020004000000000000000000ffff000001000000
  local record=00000000000000002a0000002a000000
  record+=5254001234575254001234560800 # Ethernet
  record+=4500001c00000000400166de0a0000010a000003 # IPv4
  record+=0800f7ff00000000 # ICMP
  printf "$(sed 's/../\\x&/g' <<<$header)"
  printf "$(sed 's/../\\x&/g' <<<$record)%.0s" $(seq "$1")
}

step "rules in tc flower and rte_flow"
GANGLION_IN_GUEST=1 rules_test --gtest_filter='*/tc:Wire.ADevice*'

step "devices and doctor"
ganglion devices >out
has "$near" out
has "Driver    e1000e" out
has "2.5 GT/s x1" out
has "IOMMU     group" out
ganglion doctor >out
for check in iommu vfio_pci psample af_xdp dpdk; do has "ok   $check" out; done

step "psample"
for interface in eth0 eth1; do
  ip link set $interface addrgenmode none
  ip link set $interface up
done
until [[ $(cat /sys/class/net/eth[01]/operstate) == $'up\nup' ]]; do sleep 0.2; done
ip address add 10.0.0.1/24 dev eth0
ip neighbour add 10.0.0.3 lladdr "$(cat /sys/class/net/eth1/address)" dev eth0
tc qdisc add dev eth1 clsact
tc filter add dev eth1 ingress matchall action sample rate 10 group 7 trunc 96
start watching ganglion watch psample:7 --json
flood 8000 >flood.pcap
ganglion watch file:flood.pcap --wire eth0 >out 2>&1
finish
has '"kind": "icmp_flood"' report
has '"target": "10.0.0.3"' report
# The NIC may drop some before the sampler sees them.
seen=$(tc -s filter show dev eth1 ingress | awk '$1 == "Sent" { print $4; exit }')
samples=$(awk -F '[ ,]+' '/"received":/ { print $3 }' report)
echo "$samples samples of $seen packets"
((samples > seen / 13 && samples < seen / 8))
ganglion devices stats eth1 >out
has rx_no_buffer_count out

step "binding"
refused "eth1 is up" ganglion devices bind eth1
ip link set eth1 down
ganglion devices bind eth1 >out
has "Driver    vfio-pci" out
[[ ! -e /sys/class/net/eth1 ]]

step "DPDK receives, with no huge pages"
start watching ganglion watch "dpdk:$far" --queues 2 --json
refused "a process has /dev/vfio/" ganglion devices unbind $far
pings -c 50 -i 0.01 10.0.0.3 || true
finish
has '"method": "DPDK, net_e1000_em"' report
has '"received": 50,' report
has '"rx_good_packets": 50' report

step "a model answers through DPDK, on huge pages"
echo 128 >/proc/sys/vm/nr_hugepages
ip link set lo up
ganglion packets key key
start "answering packets" ganglion serve --model "$model" --packet-port "dpdk:$far" \
  --packet-listen 10.0.0.2 --packet-key-file key
(($(cat /sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages) < 128))
pings -c 1 10.0.0.2
ganglion packets ask 10.0.0.2 "The capital of France is" --raw -n 1 --key-file key --timeout 60 >out
has Paris out
finish

step "unbinding"
ganglion devices unbind $far >out
has "Driver    e1000e" out
[[ -e /sys/class/net/eth1 ]]

step "an agent asks a Ganglion over soft-RoCE"
echo "127.0.0.1 localhost" >/etc/hosts
mkdir /etc/libibverbs.d
echo "driver rxe" >/etc/libibverbs.d/rxe.driver
ip link add roce type veth peer name roce-peer
ip address add 10.7.0.1/24 dev roce
ip link set roce-peer up
ip link set roce up
rdma link add rxe0 type rxe netdev roce
echo "agent: {decision: {timeout: 60}}" >slow.yaml
start listening ganglion serve --config slow.yaml --advise-model "$model" --threads 1 \
  --rdma-listen 10.7.0.1:11436 --rdma-key-file key
ganglion run --interface lo --state state --no-api --no-model \
  --remote rdma://10.7.0.1:11436 --rdma-key-file key >out &
agent=$!
until grep -q ' remote_' out; do
  kill -0 "$agent"
  sleep 0.5
done
has "remote_up: rdma://10.7.0.1:11436 answers" out
rdma statistic show link rxe0/1 | tee out
grep -Eq 'rcvd_pkts [1-9]' out
kill -TERM "$agent"
wait "$agent"
finish

echo "All guest checks passed in $SECONDS s"
