#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/units.h"

namespace ganglion {

struct Setting;

// A list of mappings. `add` appends an item, and returns the settings that fill it.
struct ListOf {
  std::function<std::vector<Setting>()> add;
};

// One key of the configuration file. The value at `target` is its default.
struct Setting {
  std::string key;  // "server.listen": each dot is a level of nesting.
  std::string help;
  std::variant<bool*, int64_t*, double*, ByteSize*, Seconds*, std::string*,
               std::vector<std::string>*, ListOf>
      target;
  double min = 0;  // Numbers, bytes and seconds outside [min, max] are refused.
  double max = 1e15;
  std::vector<std::string> choices;  // If any, the only texts that are accepted.
  std::function<Status()> check;     // Runs once the file has set the value, and gains its line.
};

// A struct of values with their defaults. To add one to the file, derive from this, and in the
// source file that defines settings() write `const Config::Registration<Mine> kRegistration;`.
struct ConfigSection {
  virtual ~ConfigSection() = default;
  virtual std::vector<Setting> settings() = 0;
};

// Every registered section, so that one file serves every command.
class Config {
 public:
  template <typename Section>
  struct Registration {
    Registration() noexcept {
      enrol([]() -> std::unique_ptr<ConfigSection> { return std::make_unique<Section>(); });
    }
  };

  // The defaults.
  Config();
  // An error names the file and line, and for an unknown key the nearest known one.
  static Result<Config> load(const std::string& path);
  static Result<Config> parse(const std::string& yaml, const std::string& file_name);

  // Throws if the section was not registered.
  template <typename Section>
  Section& get() {
    for (const auto& section : sections_) {
      if (auto* found = dynamic_cast<Section*>(section.get())) return *found;
    }
    throw std::bad_cast();
  }

  // In order of key.
  std::vector<Setting> settings();
  // Every key with its help and value, as a file that load() accepts. Lists of mappings, which may
  // hold secrets, are shown empty.
  std::string to_yaml();

 private:
  static void enrol(std::unique_ptr<ConfigSection> (*make)()) noexcept;

  std::vector<std::unique_ptr<ConfigSection>> sections_;
};

}  // namespace ganglion
