# Wraps CC and CXX with omppd. Include it behind the lines that set them:
#
#     include $(shell omppd makefile)
#
# OMPPD_TARGETS  the list for --omppd-targets; empty leaves the targets to the compiler's own flags
# OMPPD_FLAGS    further --omppd- flags
#
# CC may be several words, such as `env LANG=C ccache gcc -std=c11`. omppd runs what stands before the compiler outside
# itself.
ifndef omppd_included
omppd_included := yes
OMPPD ?= omppd

# These are expanded at each use, so what they refer to may be set later in the Makefile, or for one target.
omppd_space := $(subst ,, )
omppd_comma := ,
omppd_targets = $(subst $(omppd_space),$(omppd_comma),$(strip $(subst $(omppd_comma), ,$(OMPPD_TARGETS))))
omppd_flags = $(addprefix --omppd-targets=,$(omppd_targets)) $(OMPPD_FLAGS)
# A make that was started by another may inherit a compiler that is wrapped already.
omppd_is_wrapped = $(and $(filter omppd,$(notdir $(firstword $1))),$(filter wrap,$(word 2,$1)))
omppd_around = $(if $(call omppd_is_wrapped,$1),$1 $(omppd_flags),$(OMPPD) wrap $(omppd_flags) $1)
# What is make's or the shell's stays in front, as in `@gcc`, `@echo CC $@; gcc` and `cd obj && gcc`.
omppd_rest = $(wordlist 2,$(words $1),$1)
omppd_last_command = $(if $(filter %; &&,$1),$(firstword $1) $(call $0,$(omppd_rest)),$(omppd_around))
omppd_preludes := cd echo printf set mkdir rm
omppd_loudly = $(if $(filter $(omppd_preludes),$(firstword $1)),$(call omppd_last_command,$1),$(omppd_around))
omppd_quietly = @$(call omppd_loudly,$(patsubst @%,%,$(firstword $1)) $(omppd_rest))
omppd_wrap = $(if $(filter @%,$(firstword $1)),$(omppd_quietly),$(omppd_loudly))

# A `define` keeps every character, where an assignment would end at a `#`.
define omppd_newline


endef
omppd_text = $(if $(filter simple,$(flavor $1)),$(subst $$,$$$$,$($1)),$(value $1))
omppd_define = $(eval $3 define $1$(omppd_newline)$2$(omppd_newline)endef)
# Only a value that no later line could change gets `override`, which would make `CC += -O1` do nothing.
omppd_override = $(if $(filter command override,$(origin $1)),override)
omppd_keep_plain = $(call omppd_define,omppd_plain_$1,$(omppd_text))
omppd_take = $(omppd_keep_plain)$(call omppd_define,$1,$$(call omppd_wrap,$$(or $$(omppd_plain_$1),$2)),$(omppd_override))
omppd_is_bare = $(if $(findstring omppd_wrap,$(value $1)),,$(if $(findstring $(OMPPD) wrap,$($1)),,yes))

# The word that says which program a command runs: `gcc` in `@cd obj && LANG=C ccache gcc -O2`.
omppd_is_prefix = $(or $(findstring =,$1),$(filter env nice time ccache sccache distcc icecc,$(notdir $1)))
omppd_after = $(if $(filter %; &&,$1),$(call $0,$(omppd_rest)),$1)
omppd_first = $(if $(call omppd_is_prefix,$(firstword $1)),$(call $0,$(omppd_rest)),$(firstword $1))
omppd_last = $(if $(filter $(omppd_preludes),$(firstword $1)),$(call omppd_after,$1),$1)
omppd_program = $(filter-out -%,$(call omppd_first,$(call omppd_last,$(patsubst @%,%,$1))))

# A variable with just the compiler in it may be a name, as in `build/$(COMPILER)`, unless some command starts with it.
omppd_tab := $(subst ,,	)
omppd_open := (
omppd_close := )
omppd_in_parentheses = $(subst {,$(omppd_open),$(subst },$(omppd_close),$1))
omppd_separate = $(subst $(omppd_tab), ; ,$(subst &&,;,$(subst = , ; ,$(subst $(omppd_close)$$,$(omppd_close); $$,$1))))
omppd_read = $(call omppd_in_parentheses,$(shell cat $(wildcard $(filter-out %omppd.mk,$(MAKEFILE_LIST))) /dev/null))
omppd_commands = $(strip $(subst @, ,$(subst ;,; ,$(call omppd_separate,$(omppd_read)))))
omppd_feeds_compiler = $(filter CC=$$($1) CXX=$$($1),$(subst $(omppd_space);$(omppd_space),=,$(filter-out : ?,$2)))
omppd_starts_command = $(and $(findstring ; $$($1) ,$2),$(if $(omppd_feeds_compiler),,yes))
omppd_is_run = $(or $(filter -%,$($1)),$(call omppd_starts_command,$1,$(omppd_commands)))

# `COMPILE := $(CC) -c` has the plain compiler if CC was not wrapped on that line.
omppd_is_fixed = $(and $(filter simple,$(flavor $1)),$(filter file override,$(origin $1)))
omppd_runs_compiler = $(and $(filter $2,$(patsubst @%,%,$($1))),$(filter $2,$(call omppd_program,$($1))))
omppd_is_copy = $(and $(omppd_is_fixed),$(omppd_runs_compiler),$(omppd_is_bare),$(omppd_is_run))
omppd_take_copies = $(foreach omppd_name,$(filter-out omppd_%,$(.VARIABLES)),\
  $(if $(call omppd_is_copy,$(omppd_name),$1),$(call omppd_take,$(omppd_name),)))
omppd_compilers = $(call omppd_program,$(or $(omppd_plain_CC),cc)) $(call omppd_program,$(or $(omppd_plain_CXX),c++))

# A line such as `ifeq ($(CC),gcc)` must see the plain compiler, so in such a Makefile the wrapping waits for its end.
omppd_tests = eq($$($1) $(omppd_comma)$$($1)) (notdir$$($1)) (origin$1)
omppd_squeezed := $(subst ",$(omppd_open),$(subst ',$(omppd_open),$(subst $(omppd_space),,$(omppd_read))))
ifeq ($(strip $(foreach test,$(call omppd_tests,CC) $(call omppd_tests,CXX),$(findstring $(test),$(omppd_squeezed)))),)
$(call omppd_take,CC,cc)
$(call omppd_take,CXX,c++)
else
$(call omppd_keep_plain,CC)
$(call omppd_keep_plain,CXX)
endif
# make expands GPATH once it has read every Makefile, and so after any line that sets a compiler again.
omppd_take_if_bare = $(if $(omppd_is_bare),$(omppd_take))
omppd_take_again = $(call omppd_take_if_bare,CC,cc) $(call omppd_take_if_bare,CXX,c++)
GPATH += $(strip $(call omppd_take_copies,$(omppd_compilers) $(omppd_take_again) $(omppd_compilers)))

# A target's own value replaces those. Only an exported variable is expanded for every recipe, and so can notice that.
omppd_has_openmp = $(filter -fopenmp -fopenmp=% -fopenacc,$($1) $($2) $(CPPFLAGS))
omppd_bypass = $@ sets $1 for itself, which bypasses omppd; write $1 = $$(call omppd_wrap,$($1))
omppd_check = $(and $@,$(omppd_is_bare),$(omppd_has_openmp),$(error $(omppd_bypass)))
export omppd_checked = $(call omppd_check,CC,CFLAGS)$(call omppd_check,CXX,CXXFLAGS)
endif
