# Wraps CC and CXX with omppd. Include it behind any line that sets them:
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
omppd_loudly = $(if $(filter cd echo printf set mkdir,$(firstword $1)),$(call omppd_last_command,$1),$(omppd_around))
omppd_quietly = @$(call omppd_loudly,$(patsubst @%,%,$(firstword $1)) $(omppd_rest))
omppd_wrap = $(if $(filter @%,$(firstword $1)),$(omppd_quietly),$(omppd_loudly))

# A `define` keeps every character, where an assignment would end at a `#`.
define omppd_newline


endef
omppd_text = $(if $(filter simple,$(flavor $1)),$(subst $$,$$$$,$($1)),$(value $1))
omppd_copy = $(eval define $1$(omppd_newline)$(call omppd_text,$2)$(omppd_newline)endef)
$(call omppd_copy,omppd_cc,CC)
$(call omppd_copy,omppd_cxx,CXX)
override CC = $(call omppd_wrap,$(or $(omppd_cc),cc))
override CXX = $(call omppd_wrap,$(or $(omppd_cxx),c++))

# A target's own value replaces those. Only an exported variable is expanded for every recipe, and so can notice that.
omppd_is_bare = $(if $(findstring omppd_wrap,$(value $1)),,$(if $(findstring $(OMPPD) wrap,$($1)),,yes))
omppd_has_openmp = $(filter -fopenmp -fopenmp=% -fopenacc,$($1) $($2) $(CPPFLAGS))
omppd_bypass = $@ sets $1 for itself, which bypasses omppd; write $1 = $$(call omppd_wrap,$($1))
omppd_check = $(and $@,$(omppd_is_bare),$(omppd_has_openmp),$(error $(omppd_bypass)))
export omppd_checked = $(call omppd_check,CC,CFLAGS)$(call omppd_check,CXX,CXXFLAGS)
endif
