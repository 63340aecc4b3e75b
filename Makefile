# make && sudo make install   the extension, through PGXS; honours PG_CONFIG and DESTDIR
# make demo | test | bench    install missing packages, build, and run on a throwaway server
# make simulate               the same, for payments under faults, with an audit
# make lint | sanitize        what CI runs after the tests

PG_CONFIG ?= pg_config
export PG_CONFIG

BUILD := .build
JOBS := $(shell nproc)
SHARED_FLAGS := $(shell cat src/compile_flags.txt)

# These must work before PostgreSQL is installed, so they leave PGXS to a second make.
TASKS := demo test bench simulate lint sanitize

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
SQL_PARTS := $(addprefix sql/,schema.sql distribution.sql keys.sql charges.sql attempts.sql webhooks.sql \
                              settlement.sql tracing.sql retention.sql maintenance.sql metrics.sql access.sql)
DATA_built := $(BUILD)/$(EXTENSION)--$(EXTENSION_VERSION).sql

# Each server has its own objects, so that changing PG_CONFIG never links stale ones.
OBJECT_DIR := $(BUILD)/pg-$(shell { echo $(PGXS); $(PG_CONFIG) --version; } | cksum | cut -d' ' -f1)
MODULE_big := $(EXTENSION)
OBJS := $(patsubst src/%.cpp,$(OBJECT_DIR)/%.o,$(wildcard src/*.cpp src/*/*.cpp))
SHLIB_LINK := -lsimdjson -lcsv -lcrypto -lstdc++
EXTRA_CLEAN := $(BUILD)

override with_llvm = no
include $(PGXS)

EXTENSION_FLAGS = $(SHARED_FLAGS) -Isrc -O2 -g -DNDEBUG -fPIC -fvisibility=hidden -fstack-protector-strong \
                  -D_FORTIFY_SOURCE=2 $(if $(WERROR),-Werror) $(PG_CXXFLAGS)
SERVER_FLAGS = -isystem $(includedir_server) -idirafter $(includedir) -D_GNU_SOURCE -fno-strict-aliasing -fwrapv \
               '-DPGDLLEXPORT=__attribute__((visibility("default")))'

# The core is compiled without the server's include path, so a PostgreSQL header there fails the build.
$(OBJECT_DIR)/core/%.o: SERVER_FLAGS =
$(OBJECT_DIR)/%.o: src/%.cpp src/compile_flags.txt Makefile
	@mkdir -p $(@D)
	$(CXX) $(EXTENSION_FLAGS) $(SERVER_FLAGS) -MMD -MP -c $< -o $@
-include $(OBJS:.o=.d)

$(shlib): $(BUILD)/linked-for
$(BUILD)/linked-for: FORCE
	@mkdir -p $(@D)
	@echo $(OBJECT_DIR) | cmp -s - $@ || echo $(OBJECT_DIR) > $@
.PHONY: FORCE tidy

$(DATA_built): $(SQL_PARTS)
	@mkdir -p $(@D)
	cat $^ > $@

tidy: $(patsubst $(OBJECT_DIR)/%.o,tidy/%,$(OBJS))
tidy/%:
	clang-tidy --quiet src/$*.cpp -- $(EXTENSION_FLAGS) $(SERVER_FLAGS)

endif
