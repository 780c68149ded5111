// The start of the self-contained binary. It carries the program and its libraries, and loads them
// from memory into this same process, so it writes no file and /proc/self/exe stays true.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

struct CarriedFile {
  const char* name;
  char* bytes;  // On a page boundary.
  size_t size;
};

// From gather.sh. Each follows what it needs, the program is last, and a null name ends the list.
extern "C" const CarriedFile ganglion_cargo[];

namespace {

[[noreturn]] void fail(const char* name, const char* cause) {
  std::fprintf(stderr, "ganglion: cannot load its own %s: %s\n", name, cause);
  std::_Exit(1);
}

int copy_to_memory(const CarriedFile& file) {
  const int copy = memfd_create(file.name, MFD_CLOEXEC);
  if (copy < 0) fail(file.name, std::strerror(errno));
  for (size_t done = 0; done < file.size;) {
    const ssize_t written = write(copy, file.bytes + done, file.size - done);
    if (written < 0) fail(file.name, std::strerror(errno));
    done += written;
  }
  // The original is not read again, so it need not stay resident.
  const size_t page = getpagesize();
  madvise(file.bytes, file.size / page * page, MADV_DONTNEED);
  return copy;
}

// The loader takes a library that it already has for any later one of the same soname.
void* load_program() {
  if (access("/proc/self/fd", F_OK) != 0) fail("libraries", "/proc is not mounted");
  void* last = nullptr;
  std::vector<int> copies;  // Open to the end, or two files would be known by one path.
  for (const CarriedFile* file = ganglion_cargo; file->name != nullptr; ++file) {
    copies.push_back(copy_to_memory(*file));
    last = dlopen(("/proc/self/fd/" + std::to_string(copies.back())).c_str(), RTLD_LAZY);
    if (last == nullptr) fail(file->name, dlerror());
  }
  for (const int copy : copies) close(copy);
  return last;
}

}  // namespace

int main(int argc, char** argv) {
  void* entry = dlsym(load_program(), "main");
  if (entry == nullptr) fail("program", dlerror());
  return reinterpret_cast<int (*)(int, char**)>(entry)(argc, argv);
}
