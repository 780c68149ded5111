# `make`, `make demo` and `make test` each install what they lack. CONTRIBUTING.md has the rest.
BUILD ?= build
CMAKE_FLAGS ?=

.PHONY: all demo test test-arm lint sanitize fuzz configure clean

all: configure
	cmake --build $(BUILD) --target ganglion

demo: all
	$(BUILD)/ganglion demo

test: configure
	cmake --build $(BUILD)
	scripts/test.sh $(BUILD)

test-arm:
	scripts/test-arm.sh $(BUILD)-arm

sanitize:
	$(MAKE) test BUILD=$(BUILD)-sanitize CMAKE_FLAGS="$(CMAKE_FLAGS) -DGANGLION_SANITIZE=ON"

lint:
	scripts/lint.sh $(BUILD)-lint

fuzz:
	scripts/fuzz.sh $(BUILD)-fuzz

configure:
	@scripts/install-packages.sh build
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)

clean:
	rm -rf $(BUILD) $(BUILD)-arm $(BUILD)-sanitize $(BUILD)-lint $(BUILD)-fuzz
