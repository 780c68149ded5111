#include "nic/port/dpdk/flow.h"

#include <rte_flow.h>

#include <cstring>
#include <vector>

#include "nic/port/dpdk/runtime.h"

namespace ganglion::nic {
namespace {

const rte_flow_action_count kOwnCounter{};

class DropFlow final : public DeviceDrop {
 public:
  DropFlow(uint16_t port, rte_flow* flow, bool counts)
      : port_(port), flow_(flow), counts_(counts) {}
  DropFlow(const DropFlow&) = delete;
  DropFlow& operator=(const DropFlow&) = delete;
  ~DropFlow() override { rte_flow_destroy(port_, flow_, nullptr); }

  std::optional<uint64_t> packets() override {
    const std::array<rte_flow_action, 2> action{
        {{RTE_FLOW_ACTION_TYPE_COUNT, &kOwnCounter}, {RTE_FLOW_ACTION_TYPE_END}}};
    rte_flow_query_count count{};
    if (!counts_ || rte_flow_query(port_, flow_, action.data(), &count, nullptr) != 0) return {};
    return count.hits;
  }

 private:
  uint16_t port_;
  rte_flow* flow_;
  bool counts_;
};

// A header's values, and which of its bits count.
template <typename Header>
struct Item {
  rte_flow_item as(rte_flow_item_type type) const { return {type, &value, nullptr, &mask}; }

  Header value{};
  Header mask{};
};

// Writes the last `size` bytes of the address.
void put_prefix(const Prefix& prefix, void* value, void* mask, size_t size) {
  for (const auto& [address, to] : {std::pair(prefix.first(), value),
                                    std::pair(Address{~0ULL, ~0ULL}.masked(prefix.bits()), mask)}) {
    std::array<uint32_t, 4> words = address.words();
    for (uint32_t& word : words) word = rte_cpu_to_be_32(word);
    std::memcpy(to, &words[4 - size / 4], size);
  }
}

template <typename Header>
rte_flow_item address_item(Item<Header>& item, const FlowPattern& pattern,
                           rte_flow_item_type type) {
  constexpr size_t kSize = sizeof item.value.hdr.dst_addr;
  put_prefix(pattern.destination, &item.value.hdr.dst_addr, &item.mask.hdr.dst_addr, kSize);
  if (pattern.source)
    put_prefix(*pattern.source, &item.value.hdr.src_addr, &item.mask.hdr.src_addr, kSize);
  return item.as(type);
}

template <typename Header>
rte_flow_item port_item(Item<Header>& item, const FlowPattern& pattern, rte_flow_item_type type) {
  item.value.hdr.src_port = rte_cpu_to_be_16(pattern.source_port.value_or(0));
  item.mask.hdr.src_port = pattern.source_port ? UINT16_MAX : 0;
  item.value.hdr.dst_port = rte_cpu_to_be_16(pattern.destination_port.value_or(0));
  item.mask.hdr.dst_port = pattern.destination_port ? UINT16_MAX : 0;
  return item.as(type);
}

}  // namespace

Result<std::unique_ptr<DeviceDrop>> create_drop_flow(uint16_t port, const FlowPattern& pattern) {
  join_dpdk();
  const bool v4 = pattern.destination.is_v4();
  Item<rte_flow_item_eth> link;
  Item<rte_flow_item_ipv4> ipv4;
  Item<rte_flow_item_ipv6> ipv6;
  Item<rte_flow_item_tcp> tcp;
  Item<rte_flow_item_udp> udp;
  link.value.hdr.ether_type = rte_cpu_to_be_16(v4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
  link.mask.hdr.ether_type = UINT16_MAX;
  ipv4.value.hdr.next_proto_id = ipv6.value.hdr.proto = pattern.protocol.value_or(0);
  ipv4.mask.hdr.next_proto_id = ipv6.mask.hdr.proto = pattern.protocol ? UINT8_MAX : 0;
  std::vector<rte_flow_item> items{link.as(RTE_FLOW_ITEM_TYPE_ETH),
                                   v4 ? address_item(ipv4, pattern, RTE_FLOW_ITEM_TYPE_IPV4)
                                      : address_item(ipv6, pattern, RTE_FLOW_ITEM_TYPE_IPV6)};
  if (pattern.source_port || pattern.destination_port) {
    items.push_back(pattern.protocol == IPPROTO_TCP
                        ? port_item(tcp, pattern, RTE_FLOW_ITEM_TYPE_TCP)
                        : port_item(udp, pattern, RTE_FLOW_ITEM_TYPE_UDP));
  }
  items.push_back({RTE_FLOW_ITEM_TYPE_END});

  rte_flow_attr where{};
  where.ingress = 1;
  const std::array<rte_flow_action, 3> actions{{{RTE_FLOW_ACTION_TYPE_COUNT, &kOwnCounter},
                                                {RTE_FLOW_ACTION_TYPE_DROP},
                                                {RTE_FLOW_ACTION_TYPE_END}}};
  rte_flow_error error{RTE_FLOW_ERROR_TYPE_NONE};
  for (const bool counts : {true, false}) {
    if (rte_flow* flow =
            rte_flow_create(port, &where, items.data(), &actions[counts ? 0 : 1], &error)) {
      return {std::make_unique<DropFlow>(port, flow, counts)};
    }
  }
  return failure(Code::kUnsupported, "rte_flow refused: {}",
                 error.message != nullptr ? error.message : "no reason");
}

}  // namespace ganglion::nic
