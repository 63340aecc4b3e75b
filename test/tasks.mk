# The tasks that run things. The top Makefile includes this in place of PGXS.

SUBMAKE := $(MAKE) --no-print-directory -j$(JOBS)
PACKAGES := test/support/packages.sh
SANDBOX := test/support/sandbox.sh
CXX_FILES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')
SCRIPTS = $(shell git ls-files --cached --others --exclude-standard '*.sh' .ci/run)

# $(call configure,FOLDER,OPTIONS) and $(call build,FOLDER,TARGETS)
configure = cmake -S . -B $(BUILD)/$(1) -DWERROR=$(if $(WERROR),ON,OFF) $(2) >/dev/null
build = $(SUBMAKE) -s -C $(BUILD)/$(1) $(2)
npm_install = [ $(1)/node_modules -nt $(1)/package-lock.json ] || npm ci --silent --prefix $(1)

.PHONY: $(TASKS)
.NOTPARALLEL:

demo:
	@$(PACKAGES) build server
	@echo "Building the extension..."
	@$(SUBMAKE) -s all
	@$(SANDBOX) test/demo/demo.sh

# SUITES picks some of: unit regress isolation system general demo.
test:
	@$(PACKAGES) build server test
	@$(SUBMAKE) -s all
	@$(call configure,cmake)
	@$(call build,cmake,unit_tests system_tests)
	@$(SANDBOX) test/run.sh $(SUITES)

# PARTS picks some of the parts that docs/performance.md lists.
bench:
	@$(PACKAGES) build server test bench
	@$(SUBMAKE) -s all
	@$(call configure,cmake)
	@$(call build,cmake,bench)
	@$(call npm_install,test/bench/peers)
	@$(SANDBOX) $(BUILD)/cmake/bench $(PARTS)

lint:
	@$(PACKAGES) build test lint
	clang-format --dry-run --Werror $(CXX_FILES)
	shellcheck $(SCRIPTS)
	@$(SUBMAKE) -s tidy
	@$(call configure,cmake)
	printf '%s\n' $(filter test/%.cpp,$(CXX_FILES)) | xargs -P$(JOBS) -n1 clang-tidy --quiet -p $(BUILD)/cmake

sanitize:
	@$(PACKAGES) build test
	@$(call configure,sanitize,-DSANITIZE=ON)
	@$(call build,sanitize,unit_tests)
	$(BUILD)/sanitize/unit_tests
