# The tasks that run things. The top Makefile includes this in place of PGXS.

SUBMAKE := $(MAKE) --no-print-directory -j$(JOBS)
PACKAGES := test/support/packages.sh
SANDBOX := test/support/sandbox.sh
npm_ci = { [ $(1)/node_modules -nt $(1)/package-lock.json ] || npm ci --loglevel=error --no-audit --no-fund --prefix $(1) >/dev/null; }
# Building them is also their type check. A build that is newer than its sources is kept.
npm_build = { [ -d $(1)/dist -a -f $(1)/node_modules/.built ] && [ -z "$$(find docs/examples -name node_modules -prune -o -name dist -prune \
                                                       -o -type f -newer $(1)/node_modules/.built -print -quit)" ] || \
              { npm run --silent --prefix $(1) build && touch $(1)/node_modules/.built; }; }
EXAMPLES := $(foreach folder,$(addprefix docs/examples/,express shop console),\
              $(call npm_ci,$(folder)) && $(call npm_build,$(folder)) &&) true
NODE_PACKAGES := $(call npm_ci,test) && $(EXAMPLES)
files = $(shell git ls-files --cached --others --exclude-standard $(1))
CXX_FILES = $(call files,'*.cpp' '*.h')

# $(call configure,FOLDER,OPTIONS) and $(call build,FOLDER,TARGETS)
configure = cmake -S . -B $(BUILD)/$(1) -DWERROR=$(if $(WERROR),ON,OFF) -DSANITIZE=$(if $(SANITIZE),ON,OFF) $(2) >/dev/null
build = $(SUBMAKE) -s -C $(BUILD)/$(1) $(2)

.PHONY: $(TASKS)
.NOTPARALLEL:

demo:
	@$(PACKAGES) build server
	@echo "Building the extension..."
	@$(SUBMAKE) -s all
	@$(SANDBOX) test/demo/demo.sh

# PORT and CONSOLE_PORT are 3000 and 3001 unless set.
shop:
	@$(PACKAGES) build server node
	@echo "Building the extension, the shop and the console. Ctrl-C stops them."
	@$(SUBMAKE) -s all
	@$(EXAMPLES)
	@$(SANDBOX) docs/examples/shop/start.sh

# SUITES picks some of: unit regress isolation system general node simulator demo update package citus.
# IDEM_SAMPLES names a folder of public samples. SANITIZE=1 runs the unit tests under ASan and UBSan.
test:
	@$(PACKAGES) build server test node examples deb
	@$(SUBMAKE) -s all
	@$(call configure,cmake)
	@$(call build,cmake,unit_tests system_tests simulator place_order)
	@$(NODE_PACKAGES)
	@$(SANDBOX) test/run.sh $(SUITES)

# support/server.sh says where each version comes from. pg_upgrade goes from 15 to any later one.
VERSIONS = 14 15 16 17 18
# What depends on the server's version: the catalogs, the planner, and our use of its internals.
SERVER_SUITES = regress isolation system:!bank_statement:!manual:!pooling:!webhooks releases pg_upgrade
test-versions:
	@failed=; for version in $(VERSIONS); do \
	  echo "==== PostgreSQL $$version"; \
	  pg_config=$$(test/support/server.sh find $$version) && \
	    $(MAKE) --no-print-directory test PG_CONFIG="$$pg_config" SUITES='$(or $(SUITES),$(SERVER_SUITES))' || \
	    failed="$$failed $$version"; \
	done; \
	echo "versions that failed:$${failed:- none}"; [ -z "$$failed" ]

deb:
	@$(PACKAGES) build deb
	@$(SUBMAKE) -s all
	@src/packaging/debian.sh

# PARTS picks some of the parts that docs/performance.md lists.
bench:
	@$(PACKAGES) build server test bench node
	@$(SUBMAKE) -s all
	@$(call configure,cmake)
	@$(call build,cmake,bench)
	@$(NODE_PACKAGES)
	@$(SANDBOX) $(BUILD)/cmake/bench $(PARTS)

# docs/simulator.md explains SEED, SCENARIO, PAYMENTS and DRILL. A drill needs no server of ours, and keeps
# libpq's environment. DRILL counts only on make's command line, so that a stray variable aims at nobody's server.
SIMULATOR = $(BUILD)/cmake/simulator $(if $(SEED),--seed '$(SEED)') $(if $(SCENARIO),--scenario '$(SCENARIO)') \
            $(if $(PAYMENTS),--payments '$(PAYMENTS)')
simulate:
	@$(PACKAGES) build server test
	@$(call configure,cmake)
	@$(call build,cmake,simulator)
ifeq ($(origin DRILL),command line)
	@$(SIMULATOR) --drill "$$DRILL"
else
	@$(SUBMAKE) -s all
	@$(SANDBOX) $(SIMULATOR)
endif

packages:
	@$(PACKAGES) build server test node examples deb lint
	@$(NODE_PACKAGES)
	@mkdir -p $(BUILD)

lint:
	@$(PACKAGES) build test lint node examples
	@$(NODE_PACKAGES)
	@clang-format --dry-run --Werror $(CXX_FILES)
	shellcheck -x $(call files,'*.sh' .ci/run)
	test/node_modules/.bin/eslint --config test/eslint.config.js $(call files,'*.js' '*.ts')
	/usr/bin/python3 -m flake8 $(call files,'*.py')
	/usr/bin/python3 -m mypy --strict --cache-dir=$(BUILD)/mypy $(call files,'docs/*.py')
	! checkstyle -c /google_checks.xml $(call files,'*.java') 2>&1 | grep -vE '^(Starting audit|Audit done)'
	@$(call configure,lint)
	$(SUBMAKE) -s -k tidy
