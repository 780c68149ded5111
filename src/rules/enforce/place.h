#pragma once

#include <vector>

#include "base/descriptor.h"
#include "base/units.h"

// What processes of one network namespace share about rules, as files under /run/ganglion-rules.
namespace ganglion::rules {

// The folder of the calling thread's namespace, which is made if need be.
Result<std::string> run_folder();

// Since boot, with the time that the machine slept.
int64_t boot_time_ns(Seconds from_now = {});

// Readers see the old content or the new. Writers of one path must take turns.
Status replace_file(const std::string& path, std::string_view content);
// Empty if there is no such file.
Result<std::string> read_if_there(const std::string& path);
// The same for a file that names a program to run or a peer to call. It must be ours or root's, so
// that the service's user cannot have root do either.
Result<std::string> read_if_trusted(const std::string& path);

// A lock that says "I am alive" and ends with its holder. Code::kMismatch if another has it.
Result<Descriptor> claim(const std::string& path);
bool is_claimed(const std::string& path);

// One back end on one interface.
class Place {
 public:
  static Result<Place> of(std::string back_end, std::string interface);
  // Those that have a file with this ending.
  static Result<std::vector<Place>> all_with(std::string_view ending);

  const std::string& back_end() const { return back_end_; }
  const std::string& interface() const { return interface_; }
  std::string file(std::string_view ending) const;

  // Waits until no other thread or process is using this back end.
  Result<Descriptor> take_turn() const;

  // When the reaper must next look here, by boot_time_ns(); empty for never.
  std::optional<int64_t> due() const;
  Status set_due(std::optional<int64_t> time_ns) const;

 private:
  Place() = default;

  std::string folder_;
  std::string back_end_;
  std::string interface_;
};

}  // namespace ganglion::rules
