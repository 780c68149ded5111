# `make`, `make demo` and `make test` each install what they lack. CONTRIBUTING.md has the rest.
BUILD ?= build
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
# Only from the command line, since many environments set this name.
ARCH :=

# SANITIZE=1 builds with ASan and UBSan, in a folder of its own. Clang does so in half of GCC's time.
ifeq ($(SANITIZE),1)
override BUILD := $(BUILD)-sanitize
override CMAKE_FLAGS += -DGANGLION_SANITIZE=ON -DCMAKE_CXX_COMPILER=clang++
packages := fuzz
endif

.PHONY: all demo test test-arm test-guest test-oracles test-clients test-labs lint sanitize
.PHONY: install package test-package test-fresh-root test-arm-binary
.PHONY: test-programs fuzz train configure clean

all: configure
	cmake --build $(BUILD) --target ganglion

demo: all
	$(BUILD)/ganglion demo

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

ifeq ($(ARCH),arm64)
package:
	scripts/package-arm64.sh $(BUILD) $(CMAKE_FLAGS)
else
package: all
	scripts/package.sh $(BUILD) $(BUILD) $(ARCH)
endif

test: test-programs
	@scripts/install-packages.sh test
	scripts/test.sh $(BUILD)

test-programs: configure
	cmake --build $(BUILD)

test-arm:
	scripts/test-arm.sh $(BUILD)-arm

test-guest: all
	scripts/test-guest.sh $(BUILD)

test-oracles: configure
	cmake --build $(BUILD) --target ganglion engine_probe
	scripts/test-oracles.sh $(BUILD)

test-clients: all
	scripts/test-clients.sh $(BUILD)

test-labs: all
	scripts/test-labs.sh $(BUILD) $(LAB_FLAGS)

test-package: package
	scripts/test-package.sh $(BUILD)

test-fresh-root: package
	scripts/test-package.sh $(BUILD) fresh-root

test-arm-binary: all
	$(MAKE) package ARCH=arm64
	scripts/test-package.sh $(BUILD) arm

sanitize:
	$(MAKE) test SANITIZE=1

lint:
	scripts/lint.sh $(BUILD)-lint

fuzz:
	scripts/fuzz.sh $(BUILD)-fuzz

train: all
	scripts/train.sh $(BUILD) $(TRAIN_FLAGS)

configure:
	@scripts/install-packages.sh build $(packages)
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)

clean:
	rm -rf $(BUILD) $(addprefix $(BUILD)-,arm arm64 clients labs oracles sanitize lint fuzz train)
