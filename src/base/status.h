#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace ganglion {

enum class Code : uint8_t {
  kOk,
  kInvalid,      // The caller's argument or file is wrong.
  kNotFound,     // A named file or model does not exist.
  kUnsupported,  // Well formed, but beyond what Ganglion handles.
  kSystem,       // The machine refused: disk, memory, permissions.
  kNetwork,
  kMismatch,  // Two sound inputs do not belong together, such as a recipe and another model.
};

// Success, or a failure whose message names the cause in words fit for a user.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }

  // The same failure with "context: " in front. Success stays success.
  Status within(std::string_view context) const;

 private:
  Code code_ = Code::kOk;
  std::string message_;
};

template <typename... Args>
Status failure(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Status invalid(fmt::format_string<Args...> format, Args&&... args) {
  return {Code::kInvalid, fmt::format(format, std::forward<Args>(args)...)};
}

// "what: <text of errno>". Call it before anything else can change errno.
Status errno_failure(std::string_view what);

// A value or a failure. Dereferencing a failure is a programming error.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status status) : status_(std::move(status)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return value_.value(); }
  const T& operator*() const& { return value_.value(); }
  T&& operator*() && { return std::move(value_).value(); }
  T* operator->() { return &value_.value(); }
  const T* operator->() const { return &value_.value(); }

 private:
  std::optional<T> value_;
  Status status_;
};

}  // namespace ganglion

// Returns a failed Status to the caller.
#define GANGLION_TRY(expression)                                                           \
  do {                                                                                     \
    if (::ganglion::Status try_status = (expression); !try_status.ok()) return try_status; \
  } while (false)

#define GANGLION_PASTE_TOKENS(a, b) a##b
#define GANGLION_PASTE(a, b) GANGLION_PASTE_TOKENS(a, b)

// GANGLION_ASSIGN(auto file, open(path)) takes a Result's value or returns its failure.
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declaration.
#define GANGLION_ASSIGN(declaration, expression)                                                  \
  auto GANGLION_PASTE(result_, __LINE__) = (expression);                                          \
  if (!GANGLION_PASTE(result_, __LINE__).ok()) return GANGLION_PASTE(result_, __LINE__).status(); \
  declaration = *std::move(GANGLION_PASTE(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
