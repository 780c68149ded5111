#include "support/helpers.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace ganglion::test {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "ganglion-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) must(errno_failure("cannot create " + path_));
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(const std::string& name, std::string_view content) const {
  std::string file = path_ + "/" + name;
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

::testing::AssertionResult fails_with(const Status& status, std::string_view words) {
  if (status.ok()) return ::testing::AssertionFailure() << "it succeeded";
  if (status.message().find(words) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the message is: " << status.message();
}

}  // namespace ganglion::test
