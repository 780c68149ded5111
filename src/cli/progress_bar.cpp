#include "cli/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "base/text.h"

namespace ganglion::cli {

ProgressBar::ProgressBar() : is_terminal_(isatty(STDERR_FILENO) == 1) {}

void ProgressBar::end_line() {
  if (std::exchange(line_open_, false)) std::fputc('\n', stderr);
}

void ProgressBar::operator()(std::string_view task, uint64_t done, uint64_t total) {
  if (total < 1'000'000) return;
  if (task != task_ || done < shown_done_) {
    end_line();
    task_ = task;
    first_done_ = done;
    since_start_ = {};
  } else if (done == shown_done_ ||
             (done < total && since_shown_.seconds() < (is_terminal_ ? 0.1 : 5))) {
    return;
  }
  since_shown_ = {};
  shown_done_ = done;
  std::string text = fmt::format("{:3}% of {}", done * 100 / total,
                                 with_si_prefix(static_cast<double>(total), "B"));
  if (done > first_done_)
    text += ", " +
            with_si_prefix(static_cast<double>(done - first_done_) / since_start_.seconds(), "B/s");
  constexpr size_t kWidth = 16;
  const std::string line = is_terminal_
                               ? fmt::format("\r{:.30} [{:<{}}] {}\x1b[K", printable(task),
                                             std::string(done * kWidth / total, '='), kWidth, text)
                               : fmt::format("{}: {}\n", printable(task), text);
  std::fputs(line.c_str(), stderr);
  line_open_ = is_terminal_;
  if (done == total) end_line();
}

}  // namespace ganglion::cli
