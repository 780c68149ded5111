#include <gtest/gtest.h>

#include "rules/enforce/reaper.h"

// The tests' rules need a reaper, so this program can be one, as ganglion can.
int main(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "reaper")
    return ganglion::rules::reap(true).ok() ? 0 : 1;
  ganglion::rules::offer_own_reaper();
  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
