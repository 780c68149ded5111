#include "rules/enforce/xdp/program.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/if_link.h>
#include <sys/random.h>

#include <cerrno>
#include <cstring>

#include "base/embed.h"
#include "rules/enforce/xdp/table.h"

GANGLION_EMBED(xdp_object, GANGLION_XDP_OBJECT);

#define GANGLION_QUOTE_TOKEN(token) #token
#define GANGLION_QUOTE(macro) GANGLION_QUOTE_TOKEN(macro)

namespace ganglion::rules {
namespace {

constexpr std::string_view kName = GANGLION_QUOTE(XDP_PROGRAM_NAME);
constexpr std::string_view kEarlierName = "ganglion_rules1";
constexpr uint32_t kOnlyKey = 0;
constexpr uint32_t kKeyHeadBits = 32;

uint64_t monotonic_ns(Seconds from_now = {}) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::nanoseconds(now).count() + static_cast<int64_t>(from_now.count() * 1e9);
}

XdpAllowKey key_of(const nic::Prefix& prefix, bool is_destination) {
  XdpAllowKey key{kKeyHeadBits + prefix.bits(), is_destination, prefix.is_v4()};
  for (size_t word = 0; word < 4; ++word) key.address[word] = htonl(prefix.first().words()[word]);
  return key;
}

// The keys of what `list` has and `other` lacks.
std::vector<XdpAllowKey> keys_beyond(const Allowlist& list, const Allowlist& other) {
  std::vector<XdpAllowKey> keys;
  for (const auto side : {&Allowlist::sources, &Allowlist::destinations}) {
    for (const nic::Prefix& prefix : list.*side) {
      if (std::count((other.*side).begin(), (other.*side).end(), prefix) > 0) continue;
      keys.push_back(key_of(prefix, side == &Allowlist::destinations));
    }
  }
  return keys;
}

}  // namespace

Result<XdpProgram> XdpProgram::load() {
  // A copy, because libelf wants its input aligned.
  const std::vector<uint8_t> bytes(xdp_object().begin(), xdp_object().end());
  const std::unique_ptr<bpf_object, void (*)(bpf_object*)> object(
      bpf_object__open_mem(bytes.data(), bytes.size(), nullptr), bpf_object__close);
  if (!object || bpf_object__load(object.get()) != 0) {
    return errno_failure("cannot load the XDP program, which needs root and Linux 5.15");
  }
  return adopt(Descriptor(
      fcntl(bpf_program__fd(bpf_object__next_program(object.get(), nullptr)), F_DUPFD_CLOEXEC, 0)));
}

Result<XdpProgram> XdpProgram::adopt(Descriptor program) {
  std::array<uint32_t, 8> map_ids{};
  bpf_prog_info info{};
  info.nr_map_ids = map_ids.size();
  info.map_ids = reinterpret_cast<uintptr_t>(map_ids.data());
  uint32_t size = sizeof info;
  if (!program.valid() || bpf_obj_get_info_by_fd(program.get(), &info, &size) != 0) {
    return errno_failure("cannot inspect the XDP program");
  }
  XdpProgram ours;
  ours.program_ = std::move(program);
  ours.cpus_ = std::max(libbpf_num_possible_cpus(), 0);
  if (ours.cpus_ == 0) return failure(Code::kSystem, "cannot count the processors");
  for (size_t index = 0; index < std::min<size_t>(info.nr_map_ids, map_ids.size()); ++index) {
    Descriptor map(bpf_map_get_fd_by_id(map_ids[index]));
    bpf_map_info map_info{};
    size = sizeof map_info;
    if (!map.valid() || bpf_obj_get_info_by_fd(map.get(), &map_info, &size) != 0) {
      return errno_failure("cannot inspect the XDP program's maps");
    }
    const std::string_view name = map_info.name;
    Descriptor* place = name == "current"    ? &ours.current_
                        : name == "counters" ? &ours.counters_
                        : name == "meters"   ? &ours.meters_
                        : name == "allowed"  ? &ours.allowed_
                                             : nullptr;
    if (place != nullptr) *place = std::move(map);
  }
  if (info.name == kEarlierName) {
    return failure(Code::kUnsupported,
                   "it has an earlier Ganglion's XDP program; 'rules clear' removes that");
  }
  if (info.name != kName || !ours.current_.valid()) {
    return failure(Code::kMismatch, "it has another XDP program, '{}'", info.name);
  }
  return ours;
}

Result<std::unique_ptr<XdpTable>> XdpProgram::read_table() const {
  auto table = std::make_unique<XdpTable>();
  uint32_t id = 0;
  if (bpf_map_lookup_elem(current_.get(), &kOnlyKey, &id) == 0) {
    const Descriptor map(bpf_map_get_fd_by_id(id));
    if (map.valid() && bpf_map_lookup_elem(map.get(), &kOnlyKey, table.get()) == 0) return table;
  } else if (errno == ENOENT && getrandom(table->secret, sizeof table->secret, 0) > 0) {
    return table;
  }
  return errno_failure("cannot read the XDP program's rules");
}

// The kernel returns from the swap only when no packet still uses the old table.
Status XdpProgram::publish(const XdpTable& table) const {
  const Descriptor map(bpf_map_create(BPF_MAP_TYPE_ARRAY, "ganglion_table", sizeof kOnlyKey,
                                      sizeof table, 1, nullptr));
  const int number = map.get();
  if (map.valid() && bpf_map_update_elem(number, &kOnlyKey, &table, BPF_ANY) == 0 &&
      bpf_map_update_elem(current_.get(), &kOnlyKey, &number, BPF_ANY) == 0) {
    return {};
  }
  return errno_failure("cannot give the rules to the XDP program");
}

Status XdpProgram::reset_slot(uint32_t slot) const {
  // A meter is no larger than one processor's counters.
  const std::vector<XdpCounters> zeros(cpus_);
  if (bpf_map_update_elem(counters_.get(), &slot, zeros.data(), BPF_ANY) == 0 &&
      bpf_map_update_elem(meters_.get(), &slot, zeros.data(), BPF_ANY) == 0) {
    return {};
  }
  return errno_failure("cannot reset a rule's counters");
}

Allowlist XdpProgram::read_allowlist() const {
  Allowlist list;
  XdpAllowKey key{};
  for (const XdpAllowKey* previous = nullptr;
       bpf_map_get_next_key(allowed_.get(), previous, &key) == 0; previous = &key) {
    const auto half = [&](size_t word) {
      return uint64_t{ntohl(key.address[word])} << 32 | ntohl(key.address[word + 1]);
    };
    (key.is_destination != 0 ? list.destinations : list.sources)
        .emplace_back(nic::Address{half(0), half(2)}, key.bits - kKeyHeadBits);
  }
  return list;
}

Result<Holdings> XdpProgram::read() const {
  GANGLION_ASSIGN(const auto table, read_table());
  Holdings holdings{{}, read_allowlist()};
  const uint64_t now = monotonic_ns();
  std::vector<XdpCounters> by_cpu(cpus_);
  for (const XdpRule& entry : std::span(table->rules, table->rule_count)) {
    const Rule rule = rule_in(entry);
    HeldRule held{
        id_of(rule), rule,
        std::chrono::nanoseconds(entry.expires_ns - std::min<uint64_t>(now, entry.expires_ns))};
    const uint32_t slot = entry.slot;
    if (bpf_map_lookup_elem(counters_.get(), &slot, by_cpu.data()) != 0) {
      return errno_failure("cannot read a rule's counters");
    }
    for (const XdpCounters& counters : by_cpu) {
      held.counters.packets += counters.packets;
      held.counters.dropped += counters.dropped;
    }
    holdings.rules.push_back(std::move(held));
  }
  return holdings;
}

Status XdpProgram::apply(const Change& change) const {
  GANGLION_ASSIGN(const auto old_table, read_table());
  const auto table = std::make_unique<XdpTable>();
  std::copy_n(old_table->secret, 2, table->secret);
  std::vector<HeldRule> fresh = change.placed;
  std::vector<bool> is_taken(kXdpRules);
  for (const XdpRule& entry : std::span(old_table->rules, old_table->rule_count)) {
    is_taken[entry.slot] = true;
    const Rule rule = rule_in(entry);
    const std::string id = id_of(rule);
    if (std::count(change.removed.begin(), change.removed.end(), id) > 0) continue;
    const auto renewal =
        std::find_if(fresh.begin(), fresh.end(), [&](const HeldRule& h) { return h.id == id; });
    append_rule(*table, rule, entry.slot,
                renewal != fresh.end() ? monotonic_ns(renewal->remaining) : entry.expires_ns);
    if (renewal != fresh.end()) fresh.erase(renewal);
  }
  uint16_t slot = 0;
  for (const HeldRule& held : fresh) {
    while (slot < kXdpRules && is_taken[slot]) ++slot;
    if (slot == kXdpRules) return invalid("the XDP program holds at most {} rules", kMaxRules);
    GANGLION_TRY(reset_slot(slot));
    append_rule(*table, held.rule, slot++, monotonic_ns(held.remaining));
  }

  // The allowlist grows before the rules change and shrinks after, so it never has a gap.
  const Allowlist old_list = read_allowlist();
  const Allowlist& list = change.allowlist ? *change.allowlist : old_list;
  note_allowlist(*table, list);
  const uint8_t present = 1;
  for (const XdpAllowKey& key : keys_beyond(list, old_list)) {
    if (bpf_map_update_elem(allowed_.get(), &key, &present, BPF_ANY) != 0) {
      return errno_failure("cannot add to the allowlist");
    }
  }
  GANGLION_TRY(publish(*table));
  for (const XdpAllowKey& key : keys_beyond(old_list, list)) {
    if (bpf_map_delete_elem(allowed_.get(), &key) != 0) {
      return errno_failure("cannot remove from the allowlist");
    }
  }
  return {};
}

bool may_load_xdp() {
  // No map has this id, but the kernel checks the capability first.
  if (!Descriptor(bpf_map_get_fd_by_id(0)).valid() && errno == EPERM) return false;
  return Descriptor(bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, nullptr, 4, 4, 1, nullptr)).valid();
}

Result<XdpAttachment> attached_xdp_program(const nic::Interface& interface) {
  for (const uint32_t mode : {XDP_FLAGS_DRV_MODE, XDP_FLAGS_SKB_MODE}) {
    uint32_t id = 0;
    const bool answered = bpf_xdp_query_id(interface.index, static_cast<int>(mode), &id) == 0;
    if (answered && id == 0) continue;
    Descriptor program(answered ? bpf_prog_get_fd_by_id(id) : -1);
    if (!program.valid()) return errno_failure("cannot open the XDP program of " + interface.name);
    return XdpAttachment{std::move(program), mode};
  }
  return failure(Code::kNotFound, "{} has no XDP program", interface.name);
}

Result<XdpTrial> try_xdp_program(int program, nic::Bytes frame, uint32_t repeats) {
  bpf_test_run_opts options;
  std::memset(&options, 0, sizeof options);  // libbpf checks the padding too.
  options.sz = sizeof options;
  options.data_in = frame.data();
  options.data_size_in = frame.size();
  options.repeat = static_cast<int>(repeats);
  if (bpf_prog_test_run_opts(program, &options) != 0)
    return errno_failure("cannot run the program");
  return XdpTrial{options.retval, options.duration};
}

}  // namespace ganglion::rules
