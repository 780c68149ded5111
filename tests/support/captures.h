#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace ganglion::test {

// For tests on public captures, which are not part of the project. They are skipped unless
// GANGLION_CAPTURES names the folder that holds them.
class RealCaptures : public ::testing::Test {
 protected:
  void SetUp() override;
  std::string path_of(const std::string& name) const { return folder_ + "/" + name; }
  // Every capture below a subfolder; there is at least one.
  std::vector<std::string> all_in(const std::string& subfolder) const;

 private:
  std::string folder_;
};

}  // namespace ganglion::test
