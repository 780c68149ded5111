#include "support/captures.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace ganglion::test {

void RealCaptures::SetUp() {
  const char* folder = std::getenv("GANGLION_CAPTURES");
  if (folder == nullptr || !std::filesystem::is_directory(folder)) {
    GTEST_SKIP() << "GANGLION_CAPTURES does not name a folder of public captures";
  }
  folder_ = folder;
}

std::vector<std::string> RealCaptures::all_in(const std::string& subfolder) const {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path_of(subfolder))) {
    if (entry.path().filename().string().find("cap") != std::string::npos &&
        entry.is_regular_file()) {
      paths.push_back(entry.path());
    }
  }
  if (paths.empty()) throw std::runtime_error("no captures in " + path_of(subfolder));
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace ganglion::test
