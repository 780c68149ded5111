#pragma once

#include <string>

// The files of page/, as they were when the program was built.
namespace ganglion::serve::dashboard {

std::string markup();
std::string style();
// Each is one script, of the files that both views share and then the view's own.
std::string live_script();
std::string report_script();

}  // namespace ganglion::serve::dashboard
