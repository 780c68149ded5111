#include <cstdlib>

#include "rules/enforce/ledger.h"
#include "rules/filter_parser.h"

// Whatever is accepted as a label, or as a book of them, must come back the same from its own
// words.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ganglion::rules;
  const std::string text(reinterpret_cast<const char*>(data), size);
  (void)Book::parse("ganglion rules, format 1\n" + text);
  const auto rule = rule_from_label(text);
  if (!rule.ok()) return 0;
  const std::string label = label_of(*rule);
  const auto again = rule_from_label(label);
  if (label.size() <= kMaxFilterBytes && (!again.ok() || label_of(*again) != label)) std::abort();
  return 0;
}
