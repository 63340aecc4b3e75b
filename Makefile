# make && sudo make install   the extension, through PGXS; honours PG_CONFIG and DESTDIR
# make demo | test | bench    install missing packages, build, and run on a throwaway server
# make shop                   the same, for a shop and its support console in your browser
# make simulate               the same, for payments under faults, with an audit
# make test-versions          the tests that need a server, on each of VERSIONS
# make deb                    a Debian package, in .build
# make installcheck           the SQL tests, on a running server that has the extension
# make lint                   formatting and static checks
# make packages               all that the tests and linters need

PG_CONFIG ?= pg_config
export PG_CONFIG

BUILD := .build
JOBS := $(shell nproc)
SHARED_FLAGS := $(shell cat src/compile_flags.txt)

# These must work before PostgreSQL is installed, so they leave PGXS to a second make.
TASKS := demo shop test test-versions bench simulate deb lint packages

ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)
include test/tasks.mk
else

PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
ifeq ($(wildcard $(PGXS)),)
$(error PostgreSQL's server headers were not found through "$(PG_CONFIG)". Set PG_CONFIG, or install them \
        with: test/support/packages.sh build)
endif

EXTENSION := idempotency
EXTENSION_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)
SQL_PARTS := $(addprefix sql/,schema.sql distribution.sql keys.sql charges.sql feed.sql attempts.sql webhooks.sql \
                              settlement.sql monitoring.sql maintenance.sql access.sql)
CREATE_SCRIPT := $(BUILD)/$(EXTENSION)--$(EXTENSION_VERSION).sql
UPDATE_SCRIPTS := $(patsubst sql/updates/%,$(BUILD)/%,$(wildcard sql/updates/$(EXTENSION)--*--*.sql))
DATA_built := $(CREATE_SCRIPT) $(UPDATE_SCRIPTS)

# Each server has its own objects, so that changing PG_CONFIG never links stale ones. The core's are shared.
OBJECT_DIR := $(BUILD)/pg-$(shell { echo $(PGXS); $(PG_CONFIG) --version; } | cksum | cut -d' ' -f1)
MODULE_big := $(EXTENSION)
SOURCES := $(shell find src -name '*.cpp' | sort)
OBJS := $(patsubst src/%.cpp,$(OBJECT_DIR)/%.o,$(patsubst src/core/%.cpp,$(BUILD)/core/%.o,$(SOURCES)))
SHLIB_LINK := -lsimdjson -lcsv -lcrypto -lstdc++
EXTRA_CLEAN := $(BUILD)

override with_llvm = no
include $(PGXS)

# PGXS names the compiler that built the server. That may not be here, and ours may not know its flags.
ifeq ($(shell command -v $(firstword $(CXX))),)
CXX = g++
endif
COMPILER = $(CXX)

EXTENSION_FLAGS = $(SHARED_FLAGS) -Isrc -O2 -g -DNDEBUG -fPIC -fvisibility=hidden -fstack-protector-strong \
                  -D_FORTIFY_SOURCE=2 $(if $(WERROR),-Werror) $(PG_CXXFLAGS)
SERVER_FLAGS = -isystem $(includedir_server) -idirafter $(includedir) -idirafter src/pg/fallback -D_GNU_SOURCE \
               -fno-strict-aliasing -fwrapv '-DPGDLLEXPORT=__attribute__((visibility("default")))'

# The core is compiled without the server's include path, so a PostgreSQL header there fails the build.
$(BUILD)/core/%.o: src/core/%.cpp src/compile_flags.txt Makefile
	@mkdir -p $(@D)
	$(CXX) $(EXTENSION_FLAGS) -MMD -MP -c $< -o $@
$(OBJECT_DIR)/%.o: src/%.cpp src/compile_flags.txt Makefile
	@mkdir -p $(@D)
	$(CXX) $(EXTENSION_FLAGS) $(SERVER_FLAGS) -MMD -MP -c $< -o $@
-include $(OBJS:.o=.d)

KNOW_THE_VERSION := pg/installation maintenance/shared_state
$(KNOW_THE_VERSION:%=$(OBJECT_DIR)/%.o) $(KNOW_THE_VERSION:%=tidy/%): SERVER_FLAGS += '-DIDEM_VERSION="$(EXTENSION_VERSION)"'
$(KNOW_THE_VERSION:%=$(OBJECT_DIR)/%.o): $(EXTENSION).control

$(shlib): $(BUILD)/linked-for
$(BUILD)/linked-for: FORCE
	@mkdir -p $(@D)
	@echo $(OBJECT_DIR) | cmp -s - $@ || echo $(OBJECT_DIR) > $@
.PHONY: FORCE tidy installcheck-sql

$(CREATE_SCRIPT): $(SQL_PARTS)
	@mkdir -p $(@D)
	cat $^ > $@

$(UPDATE_SCRIPTS): $(BUILD)/%: sql/updates/before.sql sql/updates/% sql/updates/after.sql
	@mkdir -p $(@D)
	cat $^ > $@

# Each test needs a database of its own, which PGXS's REGRESS can't give.
installcheck: installcheck-sql
installcheck-sql:
	test/support/installcheck.sh regress
	test/support/installcheck.sh isolation

# `make lint` has CMake say how the tests are compiled.
tidy: $(patsubst src/%.cpp,tidy/%,$(SOURCES)) $(addprefix tidy-test/,$(wildcard test/*/*.cpp docs/examples/*/*.cpp))
tidy-test/%:
	clang-tidy --quiet -p $(BUILD)/lint $*
tidy/%:
	clang-tidy --quiet src/$*.cpp -- $(EXTENSION_FLAGS) $(SERVER_FLAGS)

endif
